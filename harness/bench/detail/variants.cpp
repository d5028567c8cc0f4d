#include "harness/bench/detail/variants.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/tune/tune.h"
#include "harness/workloads/named_program.h"

namespace tirproof::detail::bench {
namespace {

/// A scheduler may be a search.
constexpr std::chrono::hours kSchedulerTimeout(1);

}  // namespace

bool is_file(const std::filesystem::path& path) {
  std::error_code missing;
  return exists(path, missing) && !is_directory(path, missing);
}

NamedFile named_file(const std::string& text) {
  // A file may have the sign in its name, and so may a variant, as in `tile=8=mine.py`.
  const auto exists = [](const std::string& file) {
    return is_file(file) || is_file(file.substr(0, file.rfind(':')));
  };
  std::size_t equals = text.find('=');
  if (equals == text.npos || exists(text)) return {"", text};
  while (!exists(text.substr(equals + 1)) && equals != text.rfind('=')) equals = text.find('=', equals + 1);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

Variant stored_variant(std::string name, const Source& source) {
  return {std::move(name), source, is_whole_program(source)};
}

VariantMaker::VariantMaker(const Session& session) : session_(session), options_(session.options()) {
  for (const std::string& text : options_.schedulers) schedulers_.emplace_back(named_file(text).file);
}

bool VariantMaker::has_given() const {
  return !options_.schedules.empty() || !options_.afters.empty() || !schedulers_.empty();
}

void VariantMaker::add_to(BenchGroup& group, const Request& request, std::set<std::string>& names) {
  // Without a name of its own a variant has its file's stem, or its path where that is taken.
  const auto name_of = [&](const NamedFile& given, const std::filesystem::path& file) {
    std::string name = given.name;
    if (name.empty()) name = names.contains(file.stem()) ? given.file : file.stem().string();
    if (names.insert(name).second) return name;
    throw InputError(fmt::format("the name `{}` is taken; give another, as in NAME={}", name, given.file));
  };
  const auto is_tuned = [](const std::string& text) { return text == kTuned && !is_file(text); };
  if (request.tuned || std::ranges::any_of(options_.schedules, is_tuned)) {
    names.emplace(kTuned);
    if (session_.wants(group, kTuned)) group.variants.push_back(tuned_variant(group, request.stored));
  }
  for (const bool is_scheduled : {false, true}) {
    for (const std::string& text : is_scheduled ? options_.afters : options_.schedules) {
      if (!is_scheduled && is_tuned(text)) continue;
      const NamedFile given = named_file(text);
      const Source source = with_constants(source_from_file(given.file), request.constants);
      if (const std::string name = name_of(given, given.file); session_.wants(group, name))
        group.variants.push_back({name, source, is_scheduled});
    }
  }
  auto text = options_.schedulers.begin();
  for (PythonScheduler& scheduler : schedulers_) {
    if (const std::string name = name_of(named_file(*text++), scheduler.file()); session_.wants(group, name))
      add_scheduled(group, scheduler, name);
  }
}

Variant VariantMaker::tuned_variant(const BenchGroup& group, const std::filesystem::path& stored) const {
  const std::string name(kTuned);
  if (is_file(stored)) return stored_variant(name, source_from_file(stored));
  TuneOptions tuning{.cpu = {.threads = std::ranges::max(options_.threads), .libraries = options_.libraries},
                     .proof = proof_options(group, options_.proof),
                     .sizes = options_.sizes};
  try {
    return {name, source_from_text(guess_schedule(group.module, tuning), "<the tuner's guess>")};
  } catch (const Unsupported& error) {
    return {.name = name, .why_absent = "the tuner has no guess: " + error.cause()};
  }
}

// Several schedules of one program are NAME, NAME#2 and so on.
void VariantMaker::add_scheduled(BenchGroup& group, PythonScheduler& scheduler,
                                 const std::string& name) const {
  const std::string problem = entry_for(group, name, options_).problem();
  const auto add_absent = [&](std::string why, bool failed) {
    group.variants.push_back({.name = name, .why_absent = std::move(why), .failed = failed});
  };
  SchedulerAnswer answer;
  try {
    answer = scheduler.schedule(group.program, /*seed=*/0, kSchedulerTimeout);
  } catch (const Unsupported& error) {
    return add_absent(error.cause(), /*failed=*/true);
  }
  if (answer.failure) {
    session_.warn(fmt::format("{}/{}: {}", problem, name, answer.failure->detail));
    return add_absent("the scheduler failed: " + answer.failure->signature, /*failed=*/true);
  }
  if (answer.schedules.empty()) return add_absent("the scheduler gave no schedule", /*failed=*/false);
  for (std::size_t i = 0; i < answer.schedules.size(); ++i) {
    group.variants.push_back({.name = i == 0 ? name : fmt::format("{}#{}", name, i + 1),
                              .source = answer.schedules[i].text,
                              .is_scheduled = true,
                              .layouts = answer.schedules[i].layout_steps});
  }
}

}  // namespace tirproof::detail::bench
