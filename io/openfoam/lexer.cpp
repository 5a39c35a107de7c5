#include "io/openfoam/lexer.hpp"

#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include "io/util/files.hpp"

namespace gnnengine::openfoam {
namespace {

constexpr size_t kMaxUniformListSize = 200'000'000;

bool is_whitespace(char character) { return character == ' ' || (character >= '\t' && character <= '\r'); }

/// Parses the number at the start of [`begin`, `end`). Returns its end, or `begin` if there is none.
const char* parse_number(const char* begin, const char* end, double& number) {
  const auto [number_end, error] = std::from_chars(begin + (begin != end && *begin == '+' ? 1 : 0), end, number);
  if (error == std::errc::result_out_of_range) number = std::strtod(begin, nullptr);
  return error == std::errc::invalid_argument ? begin : number_end;
}

}  // namespace

std::filesystem::path find_stored_file(const std::filesystem::path& file) {
  std::error_code error;
  for (const char* suffix : {"", ".gz"}) {
    if (std::filesystem::is_regular_file(file.native() + suffix, error)) return file.native() + suffix;
  }
  return {};
}

int get_component_count(std::string_view type) {
  if (type == "scalar" || type == "label" || type == "sphericalTensor") return 1;
  if (type == "vector") return 3;
  if (type == "symmTensor") return 6;
  return type == "tensor" ? 9 : 0;
}

Lexer Lexer::open_file(const std::filesystem::path& file, size_t max_size) {
  const std::filesystem::path stored_file = find_stored_file(file);
  require(!stored_file.empty(), "no such file");
  // zlib reads an uncompressed file unchanged.
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> stream(gzopen(stored_file.c_str(), "rb"), &gzclose);
  if (!stream) throw Error("cannot be read ({})", get_errno_message());
  std::string text;
  text.reserve(std::min<size_t>(std::filesystem::file_size(stored_file), max_size));
  std::vector<char> buffer(std::min<size_t>(1 << 16, max_size));
  for (int byte_count = 1; byte_count > 0 && text.size() < max_size;) {
    byte_count = gzread(stream.get(), buffer.data(), buffer.size());
    text.append(buffer.data(), std::max(byte_count, 0));
  }
  int status = Z_OK;
  gzerror(stream.get(), &status);
  require(status == Z_OK, "cannot be read; the file is corrupt or truncated");
  return Lexer(std::move(text));
}

void Lexer::set_format(std::string_view format, std::string_view architecture) {
  is_binary_ = format == "binary";
  require(!is_binary_ || !architecture.starts_with("MSB"), "big-endian binary files are not supported");
  has_64_bit_labels_ = architecture.find("label=64") != std::string_view::npos;
  has_32_bit_scalars_ = architecture.find("scalar=32") != std::string_view::npos;
}

size_t Lexer::get_line_number() const { return 1 + std::count(text_.data(), text_.data() + position_, '\n'); }

void Lexer::skip_whitespace() {
  while (true) {
    while (is_whitespace(text_[position_])) ++position_;
    if (text_[position_] != '/') return;
    if (text_[position_ + 1] == '/') {
      position_ = std::min(text_.find('\n', position_), text_.size());
    } else if (text_[position_ + 1] == '*') {
      position_ += 2;
      read_through("*/");
    } else {
      return;
    }
  }
}

std::string Lexer::read_through(std::string_view delimiter) {
  const size_t end = text_.find(delimiter, position_);
  require(end != std::string::npos, "expected '{}' before the end of the file", delimiter);
  const size_t start = std::exchange(position_, end + delimiter.size());
  return text_.substr(start, position_ - start);
}

bool Lexer::skip_character(char character) {
  skip_whitespace();
  if (text_[position_] != character) return false;
  ++position_;
  return true;
}

void Lexer::expect_character(char character) {
  if (skip_character(character)) return;
  throw Error("expected '{}'{}", character, position_ == text_.size() ? " before the end of the file" : "");
}

std::string Lexer::read_string() {
  std::string text = read_through("\"");
  while (text.ends_with("\\\"")) text += read_through("\"");
  text.pop_back();
  return text;
}

// A word may contain balanced parentheses, as in div(phi,U).
std::string Lexer::read_word() {
  const size_t start = position_;
  for (int depth = 0; position_ < text_.size(); ++position_) {
    const char character = text_[position_];
    if (character == '{' && position_ > start && text_[position_ - 1] == '$') {
      read_through("}");
      break;
    }
    if (is_whitespace(character) || std::string_view(";{}\"").find(character) != std::string_view::npos) break;
    if (character == '/' && (text_[position_ + 1] == '/' || text_[position_ + 1] == '*')) break;
    if (character == '(') ++depth;
    if (character == ')' && depth-- == 0) break;
  }
  return text_.substr(start, position_ - start);
}

double Lexer::read_number() {
  skip_whitespace();
  double number = 0;
  const char* begin = text_.data() + position_;
  const char* end = parse_number(begin, text_.data() + text_.size(), number);
  if (end == begin) throw Error("expected a number{}", position_ == text_.size() ? " before the end of the file" : "");
  position_ += end - begin;
  return number;
}

Token Lexer::read_token() {
  using enum Token::Kind;
  skip_whitespace();
  if (position_ == text_.size()) return {};
  const std::string_view remainder = std::string_view(text_).substr(position_);
  if (remainder.substr(0, 1).find_first_of(";(){}") == 0) return {punctuation, text_.substr(position_++, 1)};
  if (skip_character('"')) return {string, read_string()};
  if (remainder.starts_with('[')) return {word, read_through("]")};
  if (remainder.starts_with("#{")) return {word, read_through("#}")};
  double value = 0;
  const size_t length = parse_number(remainder.data(), remainder.data() + remainder.size(), value) - remainder.data();
  if (length > 0 && std::isfinite(value) && remainder.substr(length, 1).find_first_not_of(" \t\r\n;(){}/") != 0) {
    position_ += length;
    return {number, std::string(remainder.substr(0, length)), value};
  }
  std::string text = read_word();
  if (text == "#eval" && skip_character('{')) text += '{' + read_through("}");
  if (text.starts_with("List<") && text.ends_with('>')) {
    const std::string type = text.substr(5, text.size() - 6);
    if (get_component_count(type) > 0) return {list, type, 0, std::make_shared<std::vector<double>>(read_list(type))};
  }
  return {word, std::move(text)};
}

size_t Lexer::read_size() {
  const double size = read_number();
  skip_whitespace();
  const size_t max_size = text_[position_] == '{' ? kMaxUniformListSize : text_.size() - position_;
  if (size < 0 || size > static_cast<double>(max_size) || size != std::floor(size))
    throw Error("the list size {} is invalid, or the file is truncated", size);
  return static_cast<size_t>(size);
}

void Lexer::append_item(std::vector<double>& values, std::string_view type, int component_count) {
  const bool has_parentheses = component_count > 1 || type == "sphericalTensor";
  if (has_parentheses) expect_character('(');
  for (int component = 0; component < component_count; ++component) values.push_back(read_number());
  if (has_parentheses) expect_character(')');
}

template <class Value>
std::vector<double> Lexer::read_binary_values(size_t value_count) {
  require(value_count * sizeof(Value) <= text_.size() - position_, "the file is truncated within a binary list");
  std::vector<double> values(value_count);
  for (double& value : values) {
    Value stored_value{};
    std::memcpy(&stored_value, text_.data() + position_, sizeof stored_value);
    position_ += sizeof stored_value;
    value = static_cast<double>(stored_value);
  }
  return values;
}

std::vector<double> Lexer::read_list(std::string_view type) {
  const int component_count = get_component_count(type);
  const size_t size = read_size();
  const size_t value_count = size * component_count;
  std::vector<double> values;
  if (skip_character('{')) {
    append_item(values, type, component_count);
    expect_character('}');
    values.resize(value_count);
    for (size_t index = component_count; index < value_count; ++index) values[index] = values[index - component_count];
    return values;
  }
  // An empty binary list has no parentheses.
  if (size == 0 && text_[position_] != '(') return values;
  expect_character('(');
  if (!is_binary_) {
    values.reserve(value_count);
    for (size_t index = 0; index < size; ++index) append_item(values, type, component_count);
  } else if (type == "label") {
    values = has_64_bit_labels_ ? read_binary_values<int64_t>(value_count) : read_binary_values<int32_t>(value_count);
  } else {
    values = has_32_bit_scalars_ ? read_binary_values<float>(value_count) : read_binary_values<double>(value_count);
  }
  expect_character(')');
  return values;
}

}  // namespace gnnengine::openfoam
