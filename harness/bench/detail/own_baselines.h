// The baselines that a user adds: functions in shared libraries and in Python, and TVM's builds.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "harness/bench/detail/routine.h"
#include "harness/bench/group.h"

namespace tirproof::detail::bench {

class OwnBaselines {
public:
  /// Loads every function of the groups, and TVM if the options ask for it, so that InputError comes before
  /// any work.
  OwnBaselines(const std::vector<BenchGroup>& groups, const Options& options);

  /// Empty unless the options ask for TVM.
  const std::string& tvm_version() const { return tvm_version_; }

  // `arguments` must outlive the routine. Each throws Unsupported where it has no kernel.

  Routine routine_of(const BaselineFunction& function, const BenchGroup& group, Arguments& arguments,
                     int threads);
  Routine tvm_routine(const Function& function, Arguments& arguments, int threads);

private:
  class Python;

  /// Libraries read their number of threads once, so there is a process for each.
  std::shared_ptr<Python> python_for(int threads);
  Routine python_routine(Json request, const std::string& name, const Function& function,
                         Arguments& arguments, int threads);

  TimingOptions timing_;
  std::map<int, std::shared_ptr<Python>> pythons_;
  std::string tvm_version_;
  bool tvm_is_older_ = false;
};

}  // namespace tirproof::detail::bench
