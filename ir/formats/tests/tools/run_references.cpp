// Reads and interprets references for random_references.py: a JSON line in, and one out, for each.
#include <algorithm>
#include <cstring>
#include <iostream>
#include <nlohmann/json.hpp>

#include "ir/core/visit.h"
#include "ir/formats/numpy_reference.h"
#include "ir/formats/tvmscript.h"
#include "ir/interp/interpreter.h"
#include "support/error.h"

namespace {

using namespace tirproof;
using nlohmann::json;

constexpr int kMark = -12345;

/// Makes a float that does not fit its integer type, which C leaves undefined, fault at the index kMark.
Expr checked(const Function& function, const Expr& node) {
  if (node.op() != Op::Cast || !is_integer(node.type()) || !is_float(node.arg(0).type())) return node;
  const Expr value = cast(Type::Float64, node.arg(0));
  const auto limit = [](std::int64_t end, double beyond) {
    return make_float(std::clamp(static_cast<double>(end) + beyond, -0x1p53, 0x1p53), Type::Float64);
  };
  const Expr fits =
      logical_and(gt(value, limit(min_value(node.type()), -1)), lt(value, limit(max_value(node.type()), 1)));
  return make_choice(Op::IfThenElse, fits, node,
                     cast(node.type(), make_load(function.params[0].buffer, {kMark})));
}

/// Each sample is the bytes of each argument. Its answer is those bytes afterwards, or a fault.
json run(const Function& function, const json& sample) {
  Arguments arguments = noise_arguments(function, {{"n", 4}}, Noise::SmallIntegers, /*seed=*/0);
  for (std::size_t i = 0; i < sample.size(); ++i) {
    const std::vector<unsigned char> bytes = sample[i];
    std::memcpy(arguments.at(i).data(), bytes.data(), std::min(bytes.size(), arguments[i].byte_size()));
  }
  try {
    if (const auto fault = interpret(function, arguments))
      return fault->element == Shape{kMark} ? "a float does not fit" : fault->summary;
  } catch (const Error& error) {
    return error.what();
  }
  json arrays = json::array();
  for (const Tensor& tensor : arguments) {
    const auto* bytes = static_cast<const unsigned char*>(tensor.data());
    arrays.push_back(std::vector(bytes, bytes + tensor.byte_size()));
  }
  return arrays;
}

json answer(const json& request) {
  const auto source = [&](const char* key) { return source_from_text(request.at(key).get<std::string>()); };
  Function function = read_reference(source("reference"), read_tvmscript(source("partner"))).function();
  if (function.unmodelled) return {{"unknown", function.unmodelled->construct}};
  function.body = rewrite_exprs(function.body, [&](const Expr& node) { return checked(function, node); });
  json found{{"runs", json::array()}};
  for (const char* key : {"assumption", "inexact"}) {
    const Attribute* said = find_attribute(function.attributes, key);
    found[key] = said != nullptr ? said->scalar.name() : "";
  }
  for (const json& sample : request.at("samples")) found["runs"].push_back(run(function, sample));
  return found;
}

}  // namespace

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << answer(json::parse(line)) << '\n';
    } catch (const std::exception& error) {
      std::cout << json{{"error", error.what()}} << '\n';
    }
  }
}
