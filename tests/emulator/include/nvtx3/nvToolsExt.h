#pragma once

#include "tests/emulator/emulator.hpp"

inline void nvtxRangePushA(const char* name) { emulator::counters().ranges.insert(name); }
inline void nvtxRangePop() {}
