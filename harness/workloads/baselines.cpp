#include "harness/workloads/baselines.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "support/error.h"
#include "support/json.h"

namespace tirproof {
namespace {

using detail::Json;
using Kind = Operator::Kind;

struct OperatorForm {
  std::string_view name;
  Kind kind;
  /// The axes of each parameter. Axes of one name have one extent, and `...` stands for any number of axes.
  std::vector<std::vector<std::string_view>> params;
  std::vector<std::string_view> settings;
};

std::vector<OperatorForm> operator_forms(bool transposed) {
  using Axes = std::vector<std::string_view>;
  const Axes rows{"...", "N"};
  return {
      {"add", Kind::Add, {rows, rows, rows}},
      {"attention",
       Kind::Attention,
       {{"...", "L", "D"}, {"...", "S", "D"}, {"...", "S", "E"}, {"...", "L", "E"}},
       {"scale"}},
      {"conv2d",
       Kind::Conv2d,
       {{"...", "H", "W", "CI"}, {"R", "R", "CI", "CO"}, {"...", "OH", "OW", "CO"}},
       {"stride", "pad"}},
      {"depthwise_conv2d",
       Kind::DepthwiseConv2d,
       {{"...", "H", "W", "C"}, {"R", "R", "C"}, {"...", "OH", "OW", "C"}},
       {"stride", "pad"}},
      {"layer_norm", Kind::LayerNorm, {rows, {"N"}, {"N"}, rows}, {"epsilon"}},
      {"matmul",
       Kind::Matmul,
       {{"...", "M", "K"}, transposed ? Axes{"...", "N", "K"} : Axes{"...", "K", "N"}, {"...", "M", "N"}},
       {"transposed", "relu"}},
      {"max_pool", Kind::MaxPool, {{"...", "H", "W"}, {"...", "OH", "OW"}}, {"window", "stride"}},
      {"rms_norm", Kind::RmsNorm, {rows, {"N"}, rows}, {"epsilon"}},
      {"softmax", Kind::Softmax, {rows, rows}},
      {"transpose", Kind::Transpose, {{"M", "N"}, {"N", "M"}}},
  };
}

bool takes_params(const OperatorForm& form, const Operator& op, const Function& program) {
  if (program.params.size() != form.params.size() || !program.sizes.empty()) return false;
  std::map<std::string_view, Shape> extents;
  for (std::size_t i = 0; i < form.params.size(); ++i) {
    if (!program.params[i].buffer) return false;
    Shape shape = shape_at(program.params[i].buffer, {});
    for (const std::string_view axis : std::views::reverse(form.params[i])) {
      if (axis != "..." && shape.empty()) return false;
      const Shape taken(axis == "..." ? shape.begin() : shape.end() - 1, shape.end());
      shape.resize(shape.size() - taken.size());
      if (extents.emplace(axis, taken).first->second != taken) return false;
    }
    if (!shape.empty()) return false;
  }
  if (!extents.contains("OH")) return true;
  const std::int64_t window = extents.contains("R") ? extents["R"][0] : op.window;
  const auto counts_windows = [&](std::string_view in, std::string_view out) {
    const std::int64_t room = extents[in][0] + 2 * op.pad - window;
    return room >= 0 && extents[out][0] == room / op.stride + 1;
  };
  return counts_windows("H", "OH") && counts_windows("W", "OW");
}

Operator read_operator(const Json& json, const Sizes& sizes, const Function& program) {
  if (!json.is_object()) throw InputError(R"("operator" is an object, such as {"name": "matmul"})");
  const auto whole = [&](const char* key, std::int64_t least) {
    const Json value = json.value(key, Json(least));
    const auto named = value.is_string() ? sizes.find(value.get<std::string>()) : sizes.end();
    const Json number = named != sizes.end() ? Json(named->second) : value;
    if (number.is_number_integer() && number >= least && number <= max_value(Type::Int32))
      return number.get<std::int64_t>();
    throw InputError(
        fmt::format("the operator's `{}` is {}; give a whole number from {}, or one of the sizes", key,
                    number.dump(), least));
  };
  Operator op{.transposed = json.value("transposed", false),
              .relu = json.value("relu", false),
              .stride = whole("stride", 1),
              .pad = whole("pad", 0),
              .window = whole("window", 1)};
  op.epsilon = json.value("epsilon", op.epsilon);
  if (json.contains("scale")) op.scale = json["scale"].get<double>();

  const std::vector<OperatorForm> forms = operator_forms(op.transposed);
  const std::string name = json.at("name");
  const auto form = std::ranges::find(forms, name, &OperatorForm::name);
  if (form == forms.end()) {
    throw InputError(fmt::format("`{}` is no operator; they are {}", name,
                                 fmt::join(std::views::transform(forms, &OperatorForm::name), ", ")));
  }
  op.kind = form->kind;
  for (const auto& [key, value] : json.items()) {
    if (key != "name" && std::ranges::count(form->settings, key) == 0)
      throw InputError(fmt::format("the operator {} has no setting `{}`", name, key));
  }
  if (takes_params(*form, op, program)) return op;
  std::vector<std::string> shapes;
  for (const auto& axes : form->params) shapes.push_back(fmt::format("({})", fmt::join(axes, ", ")));
  throw InputError(fmt::format(
      "the operator {} takes buffers of the shapes {}, and {} has others; mend \"operator\", or remove it",
      name, fmt::join(shapes, ", "), program.name));
}

}  // namespace

BaselineFunction parse_baseline(std::string name, std::string_view text,
                                const std::filesystem::path& folder) {
  const std::size_t colon = text.rfind(':');
  if (colon == text.npos || colon == 0 || colon + 1 == text.size())
    throw InputError(fmt::format("`{}` is no baseline: give FILE:FUNCTION, such as mine.py:run", text));
  const std::string function(text.substr(colon + 1));
  const std::filesystem::path file = std::filesystem::absolute(folder / text.substr(0, colon));
  if (std::error_code missing; !std::filesystem::is_regular_file(file, missing))
    throw InputError(fmt::format("the baseline `{}` names {}, which is no file", text, file.string()));
  return {name.empty() ? function : name, file, function};
}

DeclaredBaselines read_baselines(const Workload& workload, const Sizes& sizes, const Function& program) {
  DeclaredBaselines declared;
  detail::read_json(workload.folder / "workload.json", [&](const Json& json) {
    if (json.contains("operator")) declared.op = read_operator(json["operator"], sizes, program);
    const Json functions = json.value("baselines", Json::object());
    if (!functions.is_object())
      throw InputError(R"("baselines" is an object, such as {"mine": "mine.py:run"})");
    for (const auto& [name, text] : functions.items())
      declared.functions.push_back(parse_baseline(name, text.get<std::string>(), workload.folder));
  });
  return declared;
}

}  // namespace tirproof
