#include "harness/check/detail/build_repro.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "harness/check/detail/tvm_build.h"
#include "ir/core/signature.h"
#include "ir/formats/npy.h"
#include "support/text.h"

namespace tirproof::detail::check {
namespace {

constexpr std::string_view kScript =
#include "build_repro.py.inc"
    ;
constexpr std::string_view kBlanks = "PROGRAM = \"\"\nCASE: dict[str, Any] = {}\n";
constexpr std::int64_t kMaxListedElements = 4096;
constexpr std::int64_t kMaxSteps = std::int64_t{1} << 24;

// JSON has no NaN or infinity, and NumPy reads them from text.
Json number(double value) { return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value)); }

Json elements_of(const Tensor& tensor) {
  Json list = Json::array();
  for (std::int64_t i = 0; i < tensor.size(); ++i)
    list.push_back(is_float(tensor.type()) ? number(tensor.get(i)) : Json(tensor.get_int(i)));
  return list;
}

/// A Python literal, in which no text of the user's can end the string.
std::string python_string(std::string_view text) {
  std::string literal = "'''";
  for (const char c : text) literal += c == '\\' || c == '\'' ? std::string{'\\', c} : std::string{c};
  return literal + "'''";
}

/// For each parameter, a flat index and the values from there on. They come from our interpreter, since TVM
/// may build the reference as wrongly.
Json expected_results(const FunctionProof& function, Arguments arguments,
                      const std::vector<std::string>& names) {
  const Counterexample& found = *function.verdict.counterexample;
  Json expected = Json::object();
  if (found.fault.kind == FaultKind::Value) {
    std::int64_t flat = 0;
    for (std::size_t d = 0; d < found.fault.element.size(); ++d)
      flat = flat * arguments[found.param].shape().at(d) + found.fault.element[d];
    expected[names[found.param]] = Json::array({flat, Json::array({number(found.before_value)})});
    return expected;
  }
  try {
    if (interpret(function.before, arguments, {.max_steps = kMaxSteps})) return expected;
  } catch (const Unsupported&) {
    return expected;
  }
  const std::vector<bool> written = written_params(function.before);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (written[i] && arguments[i].size() <= kMaxListedElements)
      expected[names[i]] = Json::array({0, elements_of(arguments[i])});
  }
  return expected;
}

}  // namespace

void add_build_repro(Outputs& outputs, const std::filesystem::path& directory, const Proof& proof,
                     const FunctionProof& function) {
  const Counterexample& found = *function.verdict.counterexample;
  const Arguments arguments = counterexample_arguments(found, function.before);
  std::vector<std::string> names, lines;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Param& param = function.before.params[i];
    std::string name = param.name();
    while (std::ranges::count(names, name) != 0) name += '_';
    const bool is_listed = arguments[i].size() <= kMaxListedElements;
    const std::string file = fmt::format("inputs/{}.npy", i);
    if (!is_listed) outputs.add_side(directory / file, encode_npy(arguments[i]));
    const Json input =
        Json::array({to_string(param.type()), param.buffer ? Json(arguments[i].shape()) : Json(),
                     is_listed ? elements_of(arguments[i]) : Json(file)});
    lines.push_back(fmt::format("  {}: {}", json_line(Json(name)), json_line(input)));
    names.push_back(std::move(name));
  }
  const std::string target = target_of(*proof.build);
  const Json as_json = Json::parse(target, nullptr, false);
  const std::string data = fmt::format(
      "{{\n\"target\": {},\n\"config\": {},\n\"passes\": {},\n\"tolerance\": {},\n\"expected\": {},\n"
      "\"inputs\": {{\n{}\n}}}}",
      json_line(as_json.is_object() ? as_json : Json(target)), json_line(config_of(*proof.build)),
      json_line(Json(function.chain->blamed)), found.fault.kind == FaultKind::Value ? 0 : 1e-2,
      json_line(expected_results(function, arguments, names)), fmt::join(lines, ",\n"));

  const std::string headline = fmt::format("TVM {}, {}: {}", proof.tvm_version,
                                           fmt::join(function.chain->blamed, " or "), found.fault.summary);
  std::string script;
  for (const std::string_view line : split_lines(headline)) script += fmt::format("# {}\n", line);
  const std::size_t blanks = kScript.find(kBlanks);
  const Dialect dialect = proof.tvm_is_older ? Dialect::Tvm020 : Dialect::Current;
  script += fmt::format("{}PROGRAM = {}\nCASE = json.loads({})\n{}", kScript.substr(0, blanks),
                        python_string("\n" + print_tvmscript(function.given, dialect)), python_string(data),
                        kScript.substr(blanks + kBlanks.size()));
  outputs.add_side(directory / "repro.py", std::move(script));
  outputs.add_side(directory / "pass.diff", function.chain->diff);
}

}  // namespace tirproof::detail::check
