#pragma once

#include <hetbench/reef.hpp>

#include "hardware/gpu/timer.hpp"
#include "runtime/inference/plan.hpp"
#include "runtime/serving/kernels/preemptible.hpp"
#include "runtime/serving/proxy_calls.hpp"
#include "tests/inference/support.hpp"
#include "workloads/serving/checking_client.hpp"

namespace hetbench::reef {

using dnn::Builder;
using inference::Busy;
using inference::busy_line;
using inference::CompiledModel;
using serving::CheckingClient;
using serving::ClientQueue;
using serving::KnownModel;
using serving::Preemptible;
using test::in_time;

}  // namespace hetbench::reef
