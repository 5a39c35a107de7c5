// Draws the viewers of field_viewer.cpp. slice_encoding.hpp describes their data.
"use strict";

const BASE64_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const DIGIT_VALUES = Uint8Array.from({ length: 128 }, (_, code) => BASE64_DIGITS.indexOf(String.fromCharCode(code)));
const NON_FINITE_MULTIPLE = 2 ** 27;
const NON_FINITE_COLOUR = [255, 0, 255];
const COLOUR_MAPS = {
  value: [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]],
  fraction: [[255, 255, 255], [150, 200, 230], [50, 125, 190], [10, 35, 95]],
  signedError: [[20, 70, 160], [120, 175, 220], [255, 255, 255], [245, 160, 110], [170, 30, 30]],
  errorMagnitude: [[255, 255, 255], [245, 160, 110], [170, 30, 30]],
};
// A colour scale is estimated from every SCALE_PIXEL_STRIDE-th pixel of all frames, and saturates for
// SATURATED_FRACTION of them at each end.
const SCALE_PIXEL_STRIDE = 61;
const SATURATED_FRACTION = 0.001;

// Returns a function that reads the next Exp-Golomb code of `text`.
function makeCodeReader(text) {
  let digitIndex = 0;
  let digit = 0;
  let bitCount = 0;
  const readBit = () => {
    if (bitCount === 0) {
      if (digitIndex === text.length) throw new Error(`the codes end early, after ${digitIndex} digits`);
      digit = DIGIT_VALUES[text.charCodeAt(digitIndex++)];
      bitCount = 6;
    }
    return digit >> --bitCount & 1;
  };
  return () => {
    let zeroCount = 0;
    while (readBit() === 0) ++zeroCount;
    let value = 1;
    for (; zeroCount > 0; --zeroCount) value = 2 * value + readBit();
    return value - 1;
  };
}

// Returns the sample index of each pixel of `slice`, or -1.
function decodePixelMap(text, { width, height }) {
  const readCode = makeCodeReader(text);
  const samples = new Int32Array(width * height);
  for (let pixel = 0, sampleCount = 0; pixel < samples.length;) {
    for (const end = pixel + readCode(); pixel < end; ++pixel) samples[pixel] = samples[pixel - width];
    if (pixel === samples.length) break;
    const end = pixel + readCode() + 1;
    const sample = sampleCount - readCode();
    if (sample === sampleCount) ++sampleCount;
    for (; pixel < end; ++pixel) samples[pixel] = sample;
  }
  return samples;
}

// Non-finite values are decoded as Infinity.
function decodeSampleValues([exponent, text], offset) {
  const readCode = makeCodeReader(text);
  const values = new Float64Array(readCode());
  const step = 2 ** exponent;
  let multiple = 0;
  for (let index = 0, changeIndex = readCode(); index < values.length; ++index) {
    if (index === changeIndex) {
      const code = readCode();
      multiple += code % 2 === 0 ? code / 2 + 1 : -(code + 1) / 2;
      changeIndex += 1 + readCode();
    }
    values[index] = multiple === NON_FINITE_MULTIPLE ? Infinity : multiple * step + offset;
  }
  return values;
}

// Formats `value` with enough digits to resolve 1% of `range`.
function formatNumber(value, range) {
  const digitCount = 3 + Math.min(9, Math.max(0, Math.floor(Math.log10(Math.abs(value) / range)) || 0));
  const rounded = Number(value.toPrecision(digitCount));
  const isPlain = rounded === 0 || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e6);
  return isPlain ? String(rounded) : rounded.toExponential();
}

// Returns the range of the finite `values` without their extreme SATURATED_FRACTION, unless that range is empty.
function computeRange(values) {
  const sorted = Float64Array.from(values.filter(Number.isFinite)).sort();
  if (sorted.length === 0) return { min: 0, max: 0 };
  let omittedCount = Math.floor(SATURATED_FRACTION * sorted.length);
  if (sorted[omittedCount] === sorted.at(-1 - omittedCount)) omittedCount = 0;
  const [min, max] = [sorted[omittedCount], sorted.at(-1 - omittedCount)];
  return { min, max, isMinSaturated: min > sorted[0], isMaxSaturated: max < sorted.at(-1) };
}

function makePalette(stops) {
  return Array.from({ length: 257 }, (_, shade) => {
    const position = shade / 256 * (stops.length - 1);
    const index = Math.min(Math.floor(position), stops.length - 2);
    return stops[index].map((start, channel) => start + (position - index) * (stops[index + 1][channel] - start));
  });
}

// `getValue` maps a pixel index to its value, or to NaN for a transparent pixel.
function drawPicture(canvas, slice, getValue, scale) {
  const image = new ImageData(slice.width, slice.height);
  const pixels = image.data;
  const palette = makePalette(scale.colours);
  for (let pixel = 0; pixel < slice.width * slice.height; ++pixel) {
    const value = getValue(pixel);
    if (Number.isNaN(value)) continue;
    const fraction = scale.max > scale.min ? (value - scale.min) / (scale.max - scale.min) : scale.constantFraction;
    const shade = Math.round(256 * Math.min(1, Math.max(0, fraction)));
    const colour = Number.isFinite(value) ? palette[shade] : NON_FINITE_COLOUR;
    for (let channel = 0; channel < 3; ++channel) pixels[4 * pixel + channel] = colour[channel];
    pixels[4 * pixel + 3] = 255;
  }
  Object.assign(canvas, { width: slice.width, height: slice.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  canvas.onmousemove = event => {
    const toIndex = (offset, length, count) => Math.max(0, Math.min(count - 1, Math.floor(offset / length * count)));
    const value = getValue(toIndex(event.offsetY, canvas.clientHeight, slice.height) * slice.width +
                           toIndex(event.offsetX, canvas.clientWidth, slice.width));
    canvas.title = Number.isFinite(value) ? formatNumber(value, scale.max - scale.min) : "";
  };
}

function drawColourBar(element, scale) {
  const [bar, minLabel, maxLabel, title] = element.children;
  bar.style.background = `linear-gradient(90deg,${scale.colours.map(colour => `rgb(${colour})`)})`;
  minLabel.textContent = (scale.isMinSaturated ? "≤" : "") + formatNumber(scale.min, scale.max - scale.min);
  maxLabel.textContent = (scale.isMaxSaturated ? "≥" : "") + formatNumber(scale.max, scale.max - scale.min);
  title.textContent = scale.label;
}

function drawAxis(element, axis, maxTickCount, isCompressed) {
  element.replaceChildren();
  const appendChild = (tag, text, fraction) => {
    const child = element.appendChild(document.createElement(tag));
    child.textContent = text;
    child.style.setProperty("--position", `${100 * fraction}%`);
    child.style.setProperty("--edge-shift", fraction > 0.97 ? "85%" : "50%");
  };
  const range = axis.max - axis.min;
  const minStep = range / Math.max(2, maxTickCount);
  const step = [1, 2, 5, 10].map(digit => digit * 10 ** Math.floor(Math.log10(minStep))).find(s => s >= minStep);
  for (let index = Math.ceil(axis.min / step - 1e-4); index <= axis.max / step + 1e-4; ++index) {
    const fraction = (index * step - axis.min) / range;
    appendChild("i", "", fraction);
    appendChild("span", formatNumber(index * step, range), fraction);
  }
  appendChild("b", isCompressed ? `${axis.name} (not to scale)` : axis.name, 0.5);
}

class Viewer {
  constructor(element) {
    this.data = JSON.parse(element.querySelector("script").textContent);
    [this.fieldSelect, this.sliceSelect, this.slider, this.timeOutput, this.container] =
      [".field", ".slice", "input", "output", ".figures"].map(selector => element.querySelector(selector));
    this.figures = [...this.container.children];
    this.hasSolver = this.figures.length > 1;
    this.slider.addEventListener("input", () => this.drawFrame());
    addEventListener("resize", () => this.drawAxes());
  }

  // Returns a function from pixel index to value for each source. A vector's error is the norm of the difference.
  decodeFrame(frame) {
    const encoded = frame.slices[this.sliceSelect.selectedIndex];
    const decodeLayer = (channels, map) => ({
      map,
      components: this.channels.map(channel => decodeSampleValues(channels[channel], this.data.offsets[channel])),
    });
    if (encoded.prediction[this.channels[0]] === null) return { prediction: () => NaN };
    const makeValueGetter = (layer, subtractedLayer) => pixel => {
      const sample = layer.map[pixel];
      const subtractedSample = subtractedLayer ? subtractedLayer.map[pixel] : 0;
      if (sample < 0 || subtractedSample < 0) return NaN;
      let squareSum = 0;
      for (let index = 0; index < layer.components.length; ++index) {
        const value = layer.components[index][sample] - (subtractedLayer?.components[index][subtractedSample] ?? 0);
        if (layer.components.length === 1) return value;
        squareSum += value * value;
      }
      return Math.sqrt(squareSum);
    };
    const prediction = decodeLayer(encoded.prediction, this.modelMap);
    if (!this.hasSolver) return { prediction: makeValueGetter(prediction) };
    const solverMap = encoded.solverMap ? decodePixelMap(encoded.solverMap, this.slice) : this.modelMap;
    const solver = decodeLayer(encoded.solver, solverMap);
    return {
      prediction: makeValueGetter(prediction),
      solver: makeValueGetter(solver),
      error: makeValueGetter(prediction, solver),
    };
  }

  // Returns the colour scale of each source. The prediction shares the solver's.
  computeScales(option) {
    const values = [];
    const errors = [];
    const predictedRange = { min: Infinity, max: -Infinity };
    for (const frame of this.data.frames) {
      const { prediction, solver = prediction, error } = this.decodeFrame(frame);
      for (let pixel = 0; pixel < this.modelMap.length; pixel += SCALE_PIXEL_STRIDE) {
        values.push(solver(pixel));
        const predicted = prediction(pixel);
        if (predicted < predictedRange.min) predictedRange.min = predicted;
        if (predicted > predictedRange.max) predictedRange.max = predicted;
        if (error) errors.push(Math.abs(error(pixel)));
      }
    }
    const valueScale = "fraction" in option.dataset
      ? { min: 0, max: 1, colours: COLOUR_MAPS.fraction, label: option.text }
      : { ...computeRange(values), constantFraction: 0.5, colours: COLOUR_MAPS.value, label: option.text };
    const { max, isMaxSaturated } = computeRange(errors);
    const errorScale = this.channels.length > 1
      ? { min: 0, constantFraction: 0, colours: COLOUR_MAPS.errorMagnitude, label: "|prediction − solver|" }
      : { min: -max, isMinSaturated: isMaxSaturated, constantFraction: 0.5, colours: COLOUR_MAPS.signedError,
          label: "prediction − solver" };
    const predictionScale = {
      ...valueScale,
      isMinSaturated: predictedRange.min < valueScale.min,
      isMaxSaturated: predictedRange.max > valueScale.max,
    };
    return { solver: valueScale, prediction: predictionScale, error: { ...errorScale, max, isMaxSaturated } };
  }

  updateLayout() {
    this.slice = this.data.slices[this.sliceSelect.selectedIndex];
    this.container.style.setProperty("--aspect", this.slice.width / this.slice.height);
    this.container.style.setProperty("--count", this.figures.length);
    this.scales = null;
  }

  // Decodes the selected field and slice of all frames, once per selection.
  prepareSelection() {
    const option = this.fieldSelect.selectedOptions[0];
    this.channels = Array.from({ length: option.dataset.count }, (_, index) => Number(option.dataset.channel) + index);
    this.modelMap = decodePixelMap(this.slice.map, this.slice);
    this.scales = this.computeScales(option);
    for (const figure of this.figures) {
      drawColourBar(figure.querySelector(".scale"), this.scales[figure.dataset.source]);
    }
    this.drawAxes();
  }

  drawAxes() {
    const { x, y, width, height } = this.slice;
    const pixelAspectRatio = (x.max - x.min) / width / ((y.max - y.min) / height);
    for (const figure of this.figures) {
      const plot = figure.querySelector(".plot");
      drawAxis(figure.querySelector(".x-axis"), x, plot.clientWidth / 55, pixelAspectRatio > 1.05);
      drawAxis(figure.querySelector(".y-axis"), y, plot.clientHeight / 35, pixelAspectRatio < 0.95);
    }
  }

  drawFrame() {
    if (!this.scales) this.prepareSelection();
    const frame = this.data.frames[this.slider.value];
    this.timeOutput.textContent = `t = ${frame.time}`;
    const valueGetters = this.decodeFrame(frame);
    for (const figure of this.figures) {
      const source = figure.dataset.source;
      drawPicture(figure.querySelector("canvas"), this.slice, valueGetters[source], this.scales[source]);
    }
  }
}

const viewers = Array.from(document.querySelectorAll(".viewer"), element => new Viewer(element));
let drawTimer;

function drawNextViewer() {
  const viewer = viewers.find(candidate => !candidate.scales);
  if (!viewer) return;
  viewer.drawFrame();
  drawTimer = setTimeout(drawNextViewer);
}

// Draws the viewers in the viewport at once, and each other one in a later task, so that the page stays responsive.
function drawViewers() {
  for (const viewer of viewers) viewer.updateLayout();
  for (const viewer of viewers) {
    const box = viewer.container.getBoundingClientRect();
    if (viewer === viewers[0] || (box.bottom > 0 && box.top < innerHeight)) viewer.drawFrame();
  }
  clearTimeout(drawTimer);
  drawTimer = setTimeout(drawNextViewer);
}

// The choice of field and slice applies to all viewers, which belong to one model.
for (const viewer of viewers) {
  for (const select of ["fieldSelect", "sliceSelect"]) {
    viewer[select].addEventListener("change", () => {
      for (const other of viewers) other[select].selectedIndex = viewer[select].selectedIndex;
      drawViewers();
    });
  }
}
drawViewers();
