#include "harness/check/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "support/document.h"
#include "support/text.h"

namespace tirproof::detail::check {
namespace {

// Two files of one name, in different folders, keep their whole paths.
std::vector<std::string> places_of(const std::vector<Instance>& instances) {
  const auto base_name = [](const Instance& instance) {
    return std::filesystem::path(instance.pos.file->name()).filename().string();
  };
  std::vector<std::string> places;
  for (const Instance& instance : instances) {
    if (!instance.pos) {
      places.emplace_back("(scheduled)");
      continue;
    }
    const bool ambiguous = std::ranges::any_of(instances, [&](const Instance& other) {
      return other.pos && other.pos.file->name() != instance.pos.file->name() &&
             base_name(other) == base_name(instance);
    });
    places.push_back(ambiguous ? instance.pos.file_and_line()
                               : fmt::format("{}:{}", base_name(instance), short_line(instance.pos)));
  }
  return places;
}

template <typename Pairs>
std::string assignments(const Pairs& values) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : values) parts.push_back(fmt::format("{} = {}", name, value));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string diff_text(std::string_view diff, bool colour) {
  std::string text;
  for (const std::string_view line : split_lines(diff)) {
    const bool changed = line.starts_with('+') || line.starts_with('-');
    text += fmt::format("    {}\n", coloured(line, line.starts_with('+') ? Outcome::Proved : Outcome::Refuted,
                                             colour && changed));
  }
  return text;
}

std::string step_text(const BrokenStep& step, Outcome outcome, bool colour) {
  return fmt::format("  {} step {}{}: {}\n{}", outcome == Outcome::Refuted ? "broken by" : "not proved from",
                     step.number, step.pos ? fmt::format(" ({})", step.pos.file_and_line()) : "", step.text,
                     diff_text(step.diff, colour));
}

std::string passes_text(const std::vector<std::string>& passes) {
  return passes.size() > 2 ? passes.front() + " to " + passes.back()
                           : fmt::format("{}", fmt::join(passes, " and "));
}

// An unknown pass shows no diff, since an unrolled one is long and says little.
std::string chain_text(const PassChain& chain, Outcome outcome, bool colour) {
  std::string text;
  if (outcome == Outcome::Refuted && !chain.blamed.empty()) {
    text = fmt::format("  broken by {}{}\n{}", chain.blamed.size() > 1 ? "one of " : "",
                       fmt::join(chain.blamed, ", "), diff_text(chain.diff, colour));
  } else if (!chain.blamed.empty()) {
    text = fmt::format("  not proved from {}\n", chain.blamed.front());
  }
  for (const PassLink& link : chain.links) {
    if (chain.links.size() == 1 || link.passes.empty()) continue;
    const bool proved = link.verdict.outcome == Outcome::Proved;
    text += fmt::format(
        "  {}: {}\n", passes_text(link.passes),
        proved ? "proved, " + to_string(link.verdict.equivalence) : to_string(link.verdict.outcome));
  }
  return text;
}

std::string build_text(const Proof& proof) {
  const FunctionProof& shown = proof.failure() != nullptr ? *proof.failure() : proof.functions.front();
  if (!shown.chain) return "  TVM's passes were not checked\n";
  return fmt::format("  this is about the form after {}, in TVM {}'s build for {}\n  not checked: {}\n",
                     shown.chain->form, proof.tvm_version, proof.build->target,
                     fmt::join(shown.chain->not_checked, ", "));
}

std::string fault_text(const Counterexample& found) {
  return fmt::format(": {}{}\n{}", found.in == Side::Before ? "BEFORE is itself at fault: " : "",
                     found.fault.summary, counterexample_details(found));
}

/// What the summary counts. In the proof of a whole file, each name starts with its schedule's number.
std::string counted_in(const Proof& proof) {
  const std::size_t count = proof.functions.size();
  std::set<std::string_view> numbers;
  for (const FunctionProof& function : proof.functions) {
    const std::string_view name = function.verdict.function;
    const std::size_t end = name.find_first_not_of("0123456789");
    if (end == 0 || end != name.find(". ")) return fmt::format("{} functions", count);
    numbers.insert(name.substr(0, end));
  }
  const std::string schedules = fmt::format("{} schedule{}", numbers.size(), numbers.size() == 1 ? "" : "s");
  return numbers.size() == count ? schedules : fmt::format("{} functions of {}", count, schedules);
}

std::string module_text(const Proof& proof, bool colour) {
  std::size_t width = 0;
  for (const FunctionProof& function : proof.functions)
    width = std::max(width, function.verdict.function.size());
  std::string text;
  for (const FunctionProof& function : proof.functions) {
    text += fmt::format("{:{}}  {}", function.verdict.function, std::min<std::size_t>(width, 48),
                        verdict_text(function, colour));
  }
  const auto count = [&](Outcome outcome, bool unchanged) {
    return std::ranges::count_if(proof.functions, [&](const FunctionProof& function) {
      return function.verdict.outcome == outcome && function.verdict.unchanged == unchanged;
    });
  };
  return text + fmt::format("\n{}: {}: {} proved, {} unchanged, {} refuted, {} unknown ({})\n",
                            coloured(to_string(proof.outcome()), proof.outcome(), colour), counted_in(proof),
                            count(Outcome::Proved, false), count(Outcome::Proved, true),
                            count(Outcome::Refuted, false), count(Outcome::Unknown, false),
                            duration_text(proof.seconds));
}

}  // namespace

std::string coloured(std::string_view text, Outcome outcome, bool colour) {
  if (!colour) return std::string(text);
  const int code = outcome == Outcome::Proved ? 32 : outcome == Outcome::Refuted ? 31 : 33;
  return fmt::format("\x1b[{}m{}\x1b[0m", code, text);
}

std::string duration_text(double seconds) {
  if (seconds >= 1) return fmt::format("{:.1f} s", seconds);
  return fmt::format("{:.{}f} ms", seconds * 1e3, seconds < 0.01 ? 1 : 0);
}

std::string indented(std::string_view text, int spaces) {
  std::string result;
  for (const std::string_view line : split_lines(text))
    result += line.empty() ? "\n" : fmt::format("{:{}}{}\n", "", spaces, line);
  return result;
}

std::string counterexample_details(const Counterexample& counterexample) {
  const std::vector<Instance>& instances = counterexample.fault.instances;
  const std::vector<std::string> places = places_of(instances);
  std::size_t width = 0;
  for (const std::string& place : places) width = std::max(width, place.size());
  std::string text;
  for (std::size_t i = 0; i < instances.size(); ++i) {
    std::string lines = fmt::format("  {:{}}  {}\n", places[i], width, instances[i].pos.text());
    if (counterexample.fault.kind != FaultKind::Value && !instances[i].iteration.empty())
      lines += fmt::format("  {:{}}  at {}\n", "", width, assignments(instances[i].iteration));
    // The statement that reads an unwritten value may be the one that stores it.
    if (counterexample.fault.kind != FaultKind::Uninitialized || lines != text) text += lines;
  }
  for (const std::string& line : counterexample.explanation) text += fmt::format("  {}\n", line);
  if (!counterexample.sizes.empty()) text += fmt::format("  with {}\n", assignments(counterexample.sizes));
  return text;
}

std::string verdict_text(const FunctionProof& proof, bool colour) {
  const Verdict& verdict = proof.verdict;
  const std::string word = coloured(to_string(verdict.outcome), verdict.outcome, colour);
  std::string text;
  if (verdict.outcome == Outcome::Proved) {
    if (verdict.unchanged) return fmt::format("{}: unchanged\n", word);
    text = fmt::format("{}: {} ({})\n", word, to_string(verdict.equivalence), duration_text(verdict.seconds));
  } else if (const auto& found = verdict.counterexample) {
    text = word + fault_text(*found);
    for (const Counterexample& other : verdict.other_faults) text += "also" + fault_text(other);
  } else {
    text = fmt::format("{}: {}\n", word, verdict.reason);
  }
  if (proof.step) text += step_text(*proof.step, verdict.outcome, colour);
  return proof.chain ? text + chain_text(*proof.chain, verdict.outcome, colour) : text;
}

}  // namespace tirproof::detail::check

namespace tirproof {

std::string to_text(const Proof& proof, bool colour) {
  using namespace detail::check;
  std::string text =
      proof.functions.size() == 1 ? verdict_text(proof.functions[0], colour) : module_text(proof, colour);
  if (proof.outcome() == Outcome::Proved || proof.functions.size() > 1) {
    for (const std::string& assumption : proof.assumptions)
      text += fmt::format("  assuming: {}\n", assumption);
  }
  for (const std::string& warning : proof.warnings)
    text += fmt::format("  {}: {}\n", coloured("warning", Outcome::Unknown, colour), warning);
  if (proof.subject == Subject::Replay)
    text += "  this covers tirproof's replay of the schedule; TVM's own result was not checked\n";
  if (proof.subject == Subject::Tvm)
    text += fmt::format("  this covers what TVM {} makes of the schedule\n", proof.tvm_version);
  return proof.build ? text + build_text(proof) : text;
}

}  // namespace tirproof
