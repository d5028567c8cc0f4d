#include "harness/check/repro.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/check/detail/build_repro.h"
#include "harness/check/detail/functions.h"
#include "harness/check/json.h"
#include "harness/check/text.h"
#include "ir/core/signature.h"
#include "ir/core/visit.h"
#include "ir/formats/npy.h"
#include "ir/formats/tvmscript.h"
#include "ir/interp/run.h"
#include "support/outputs.h"
#include "verify/elements.h"

namespace tirproof {
namespace {

namespace fs = std::filesystem;
using detail::Json;
using detail::Outputs;

constexpr const char* kScript =
#include "repro.py.inc"
    ;
constexpr std::int64_t kMaxSavedElements = std::int64_t{1} << 22;

/// `name` as a file's, and none of those that are `taken`.
std::string file_name(std::string name, std::set<std::string>& taken) {
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter < 128 && std::isalnum(letter) == 0; }, '_');
  while (!taken.insert(name).second) name += '_';
  return name;
}

/// The function with its threads run one after another, for a machine with no GPU; nothing if it has none.
std::optional<Function> without_threads(Function function) {
  std::vector<Buffer> scoped;
  const Stmt serial = rewrite(function.body, [&](const Stmt& stmt) {
    if (const auto* block = stmt.as<Block>())
      scoped.insert(scoped.end(), block->allocations.begin(), block->allocations.end());
    if (!stmt.as<For>() || stmt.as<For>()->kind != LoopKind::ThreadBinding) return stmt;
    For loop = *stmt.as<For>();
    loop.kind = LoopKind::Serial;
    loop.thread.clear();
    return stmt.with(std::move(loop));
  });
  if (serial.same_as(function.body)) return std::nullopt;
  function.body = serial;
  return detail::check::with_global_scope(std::move(function), scoped);
}

/// Returns whether it binds threads.
bool add_program(Outputs& outputs, const fs::path& directory, const std::string& side,
                 const Function& function) {
  const std::optional<Function> serial = without_threads(function);
  outputs.add_side(directory / (side + ".py"), print_tvmscript(function));
  outputs.add_side(directory / "variants" / (side + ".tvm020.py"),
                   print_tvmscript(function, Dialect::Tvm020));
  if (!serial) return false;
  outputs.add_side(directory / "variants" / (side + ".serial.py"), print_tvmscript(*serial));
  outputs.add_side(directory / "variants" / (side + ".serial.tvm020.py"),
                   print_tvmscript(*serial, Dialect::Tvm020));
  return true;
}

// Numbers are text, since JSON has no NaN or infinity.
Json rule_json(const InputRule& rule) {
  Json json = {{"low", rule.low},   {"count", rule.count},      {"scale", rule.scale},
               {"step", rule.step}, {"choices", Json::array()}, {"fixed", Json::object()}};
  for (const double choice : rule.choices) json["choices"].push_back(fmt::format("{}", choice));
  for (const auto& [index, value] : rule.fixed)
    json["fixed"][std::to_string(index)] = fmt::format("{}", value);
  return json;
}

/// Where AFTER keeps each of BEFORE's elements.
Tensor positions_of(const InputRule& rule, const Sizes& sizes) {
  const detail::refute::Layout layout(rule, Side::After, sizes);
  Tensor positions(Type::Int64, rule.shape);
  for (std::int64_t i = 0; i < positions.size(); ++i) positions.set_int(i, layout.from_before(i));
  return positions;
}

void add_repro(Outputs& outputs, const fs::path& directory, const Function& before, const Function& after,
               const Counterexample& counterexample) {
  Json json = detail::make_record({{"fault", to_string(counterexample.fault.kind)},
                                   {"in", counterexample.in == Side::Before ? "before" : "after"},
                                   {"summary", counterexample.fault.summary},
                                   {"details", detail::check::counterexample_details(counterexample)},
                                   {"param", counterexample.param},
                                   {"element", counterexample.fault.element},
                                   {"sizes", counterexample.sizes},
                                   {"seed", counterexample.seed}});
  json["gpu"]["before"] = add_program(outputs, directory, "before", before);
  json["gpu"]["after"] = add_program(outputs, directory, "after", after);

  const std::vector<bool> written_before = detail::written_params(before),
                          written_after = detail::written_params(after);
  std::set<std::string> taken;
  json["params"] = Json::array();
  for (std::size_t i = 0; i < before.params.size(); ++i) {
    const Param& param = before.params[i];
    const InputRule& rule = counterexample.inputs.at(i);
    const std::string stem = "inputs/" + file_name(param.name(), taken);
    Json entry = {{"name", param.name()},
                  {"dtype", to_string(param.type())},
                  {"shape", rule.shape},
                  {"scalar", !param.buffer},
                  {"written", written_before[i] || written_after[i]},
                  {"rule", rule_json(rule)}};
    if (detail::interp::count_of(rule.shape) <= kMaxSavedElements) {
      outputs.add_side(directory / (stem + ".npy"), encode_npy(detail::refute::draw_tensor(
                                                        counterexample, i, param.type(), Side::Before)));
      entry["file"] = stem + ".npy";
    }
    if (rule.layout) {
      outputs.add_side(directory / (stem + ".positions.npy"),
                       encode_npy(positions_of(rule, counterexample.sizes)));
      entry["layout"] = {{"shape", rule.after_shape}, {"positions", stem + ".positions.npy"}};
    }
    json["params"].push_back(std::move(entry));
  }
  outputs.add_side(directory / "repro.py", kScript);
  outputs.add_side(directory / "repro.json", detail::json_line(json) + "\n");
}

}  // namespace

void write_repro(const fs::path& directory, const Function& before, const Function& after,
                 const Counterexample& counterexample) {
  Outputs outputs;
  add_repro(outputs, directory, before, after, counterexample);
  outputs.write();
}

std::vector<fs::path> write_repro(const fs::path& directory, const Proof& proof,
                                  const std::vector<fs::path>& inputs) {
  Outputs outputs(inputs);
  const auto is_refuted = [](const FunctionProof& function) {
    return function.verdict.counterexample.has_value();
  };
  const bool alone = std::ranges::count_if(proof.functions, is_refuted) == 1;
  std::vector<fs::path> folders;
  std::set<std::string> taken;
  for (const FunctionProof& function : proof.functions) {
    if (!is_refuted(function)) continue;
    folders.push_back(alone ? directory : directory / file_name(function.verdict.function, taken));
    if (proof.build && function.chain && !function.chain->blamed.empty()) {
      detail::check::add_build_repro(outputs, folders.back(), proof, function);
    } else {
      add_repro(outputs, folders.back(), function.before, function.chain ? function.given : function.after,
                *function.verdict.counterexample);
    }
  }
  outputs.write();
  return folders;
}

}  // namespace tirproof
