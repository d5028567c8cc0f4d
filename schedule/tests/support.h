// What the tests of schedules share.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "harness/check/proof.h"
#include "schedule/trace.h"

namespace tirproof::test {

/// C = max(A . B, 0) through Y, with A of 12 x 8 and B of 8 x 16. Its blocks are Y and C.
extern const std::string_view kMatmulRelu;

Module module_at(const std::filesystem::path& file);
Schedule scheduled(std::string_view program, std::string_view script, const Intrinsics& intrinsics = {});
/// A case's before.py, with its intrinsic.py if it has one.
Schedule unscheduled_case(const std::filesystem::path& folder);
/// The same, after its schedule.py.
Schedule replayed_case(const std::filesystem::path& folder);

/// The message of the InputError that `action` throws; a failure of the test if it throws none.
std::string error_of(const std::function<void()>& action);
std::string refusal(std::string_view program, std::string_view script, const Intrinsics& intrinsics = {});

/// Blocks by name, and loops by extent and kind: `12 { parallel 4 { Y } }`. A symbolic extent is shown by its
/// values at three sizes, so that it does not matter how it is written.
std::string outline(const Function& function);

Prover& shared_prover();
testing::AssertionResult is_proved(const Proof& proof);
testing::AssertionResult is_proved(const Schedule& schedule, const Intrinsics& intrinsics = {});

}  // namespace tirproof::test
