// Proved scripts as machine code, checked against the program and timed on the same data.
#pragma once

#include <list>
#include <memory>

#include "harness/measure/timing.h"
#include "harness/tune/detail/search/candidates.h"

namespace tirproof::detail::tune {

/// A kernel whose results are not the program's.
struct WrongResult {
  std::string difference;
};

class Kernels {
public:
  /// Runs the program once. Throws Error if it cannot.
  Kernels(Candidates& candidates, const TuneOptions& options);

  /// One call of each, in one interleaved run. If one call of the first takes more than
  /// `hopeless`, that time alone is given. Throws Error for a script that is not proved, and WrongResult.
  std::vector<bench::Measurement> time(const std::vector<std::string>& scripts, bench::TimingOptions timing,
                                       double hopeless);

private:
  struct Kernel {
    std::string script;
    /// The steps that lay a parameter out anew.
    std::vector<Step> layouts;
    std::vector<std::shared_ptr<Tensor>> arguments;
    std::function<void()> call;
  };

  Kernel compile(const Function& function, const std::vector<Step>& steps);
  std::shared_ptr<Tensor> argument(std::size_t param, const std::vector<Step>& layouts);
  Arguments results_of(const Kernel& kernel);
  const Kernel& checked(const std::string& script);

  Candidates& candidates_;
  const TuneOptions& options_;
  const Function program_;
  const std::vector<bool> written_;
  CpuOptions cpu_;
  /// Kernels share their data, so that none is favoured by where it lies.
  std::vector<std::shared_ptr<Tensor>> data_;
  std::map<std::string, std::weak_ptr<Tensor>> laid_out_;
  /// The parameters that are written, before and after a call; the others are empty.
  Arguments before_, expected_;
  /// The most recently used comes first.
  std::list<Kernel> kernels_;
};

}  // namespace tirproof::detail::tune
