// Code shared by the commands that predict many designs.
#pragma once

#include "model/data/design_table.hpp"
#include "model/device/device.hpp"
#include "model/rollout/batch_predictor.hpp"

namespace gnnengine {

/// Returns options with which the predictor logs its device and stops on SIGINT, SIGTERM or SIGHUP.
BatchPredictorOptions make_predictor_options(const DeviceRequest& request, const std::string& model_path);

}  // namespace gnnengine
