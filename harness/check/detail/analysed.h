// The functions of a module that `check` and `deps` cover.
#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "harness/check/proof.h"

namespace tirproof::detail::check {

/// Never none. What is assumed of each is in a verdict's words.
std::vector<DescribedFunction> functions_to_analyse(const Module& module, const ProofOptions& options);

/// The results of `analyse` in the functions' order, from up to `jobs` threads.
template <typename Analyse>
auto analyse_each(const std::vector<DescribedFunction>& functions, int jobs, const Analyse& analyse) {
  std::vector<decltype(analyse(functions[0]))> results(functions.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < functions.size(); i = next++) results[i] = analyse(functions[i]);
  };
  std::vector<std::future<void>> others;
  while (std::ssize(others) + 1 < std::min<std::ptrdiff_t>(jobs, std::ssize(functions)))
    others.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& other : others) other.get();
  return results;
}

}  // namespace tirproof::detail::check
