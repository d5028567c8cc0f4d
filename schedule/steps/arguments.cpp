#include "schedule/steps/arguments.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "schedule/analysis/access.h"
#include "schedule/steps/python_text.h"

namespace tirproof::detail::sched {
namespace {

constexpr std::size_t kMostLoopsMade = 64;

std::string signature(const Primitive& primitive) {
  std::vector<std::string> parts;
  for (const Parameter& parameter : primitive.parameters) {
    parts.push_back(fmt::format("{}{}{}", parameter.takes == Takes::Loops ? "*" : "", parameter.keyword,
                                parameter.fallback ? "=" + to_python(*parameter.fallback) : ""));
  }
  return fmt::format("{}({})", primitive.name, fmt::join(parts, ", "));
}

std::string shown(const Value& value) {
  constexpr std::size_t kMostShown = 60;
  std::string text = to_python(value);
  if (text.size() > kMostShown) text = text.substr(0, kMostShown) + "...";
  return value.as<LoopRef>() != nullptr    ? "loop " + text
         : value.as<BlockRef>() != nullptr ? "block " + text
                                           : text;
}

std::optional<std::int64_t> integer_in(const Value& value) {
  if (const auto* integer = value.as<std::int64_t>()) return *integer;
  if (const auto* sample = value.as<Sample>()) return sample->value.as_int();
  if (const auto* expr = value.as<Expr>()) return expr->as_int();
  return std::nullopt;
}

class Converter {
public:
  Converter(const Call& call, const Parameter& parameter,
            const std::function<BlockRef(const std::string&)>& block_named)
      : call_(call), parameter_(parameter), block_named_(block_named) {}

  Value convert(const Value& value, Takes takes) const {
    switch (takes) {
    case Takes::Block: return block(value, "a block");
    case Takes::Loop: return require(value.as<LoopRef>() != nullptr, value, "a loop");
    case Takes::BlockOrLoop:
      return value.as<LoopRef>() != nullptr ? value : block(value, "a block or a loop");
    case Takes::Blocks: return value.is_none() ? Value::List{} : each(value, Takes::Block);
    case Takes::Loops: return each(value, Takes::Loop);
    case Takes::LoopOrBlocks:
      if (value.as<Value::List>() != nullptr) return each(value, Takes::Block);
      return require(value.as<LoopRef>() != nullptr, value, "a loop or a list of blocks");
    case Takes::Int: return *integer_in(require(integer_in(value).has_value(), value, "an integer"));
    case Takes::Bool:
      if (const auto number = integer_in(value); number == 0 || number == 1) return number == 1;
      return require(value.as<bool>() != nullptr, value, "True or False");
    case Takes::String: return require(value.as<std::string>() != nullptr, value, "a string");
    case Takes::Ints: return each(value, Takes::Int);
    case Takes::Floats: return floats(value);
    case Takes::Factors: return factors(value);
    case Takes::ReadIndex: return region_index(value, Side::Read);
    case Takes::WriteIndex: return region_index(value, Side::Write);
    case Takes::Buffer: return buffer(value);
    case Takes::Side:
      if (const auto number = integer_in(value); number == 0 || number == 1)
        return number == 0 ? "read" : "write";
      return require(value.as<std::string>() != nullptr, value, R"("read" or "write")");
    case Takes::Ranges:
    case Takes::Map:
      require(value.as<IndexMap>() != nullptr, value, "a lambda");
      return require(value.get<IndexMap>().outputs.size() <= kMostLoopsMade, value, "at most 64 outputs");
    case Takes::Anything: break;
    }
    return value;
  }

private:
  const Value& require(bool holds, const Value& value, std::string_view wanted) const {
    if (!holds) refuse("`{}` needs {}, but got {}", parameter_.keyword, wanted, shown(value));
    return value;
  }

  const Value::List& items(const Value& value) const {
    return require(value.as<Value::List>() != nullptr, value, "a list").get<Value::List>();
  }

  Value::List each(const Value& value, Takes takes) const {
    Value::List converted;
    for (const Value& item : items(value)) converted.push_back(convert(item, takes));
    return converted;
  }

  Value block(const Value& value, std::string_view wanted) const {
    if (const auto* name = value.as<std::string>()) return block_named_(*name);
    const auto& ref = require(value.as<BlockRef>() != nullptr, value, wanted).get<BlockRef>();
    return ref.id ? ref : block_named_(ref.name);
  }

  Value floats(const Value& value) const {
    Value::List converted;
    for (const Value& item : items(value)) {
      const auto integer = integer_in(item);
      converted.push_back(integer ? Value(static_cast<double>(*integer))
                                  : require(item.as<double>() != nullptr, item, "numbers"));
    }
    return converted;
  }

  Value factors(const Value& value) const {
    require(items(value).size() <= kMostLoopsMade, value, "at most 64 items");
    for (const Value& item : items(value)) {
      const auto* expr = item.as<Expr>();
      require(item.is_none() || item.as<std::int64_t>() != nullptr || item.as<Sample>() != nullptr ||
                  (expr != nullptr && *expr && is_signed(expr->type())),
              item, "integers or None");
    }
    return value;
  }

  // The block that a buffer argument speaks of is the call's first.
  Site owner() const {
    const auto is_block = [](const Value& value) { return value.as<BlockRef>() != nullptr; };
    return call_.site_of(*std::ranges::find_if(call_.arguments, is_block));
  }

  static std::optional<std::int64_t> index_of(const Block& block, Side side, const std::string& name) {
    const auto& regions = regions_of(block, side);
    // `A_shared.dyn` is printed as `A_shared_dyn`.
    const auto as_printed = [](char c) { return c == '.' ? '_' : c; };
    const auto found = std::ranges::find_if(regions, [&](const Region& it) {
      return std::ranges::equal(it.buffer->name, name, {}, as_printed, as_printed);
    });
    return found == regions.end() ? std::nullopt : std::optional(found - regions.begin());
  }

  std::int64_t region_index(const Value& value, Side side) const {
    const Site site = owner();
    const auto* name = value.as<std::string>();
    require(name != nullptr || integer_in(value), value, "an index or a buffer's name");
    const auto index = name != nullptr ? index_of(site.block(), side, *name) : integer_in(value);
    const auto& regions = regions_of(site.block(), side);
    if (index && *index >= 0 && *index < std::ssize(regions)) return *index;
    std::vector<std::string> known;
    for (const Region& region : regions)
      known.push_back(fmt::format("{} ({})", known.size(), region.buffer->name));
    if (known.empty()) known.emplace_back("nothing");
    const std::string_view verb = side == Side::Read ? "read" : "write";
    refuse("{} has no {} buffer {}; it {}s {}", describe(site.stmt()), verb, shown(value), verb,
           fmt::join(known, ", "));
  }

  Value buffer(const Value& value) const {
    if (const auto* name = value.as<std::string>()) {
      if (const auto index = index_of(owner().block(), Side::Write, *name))
        return Value::List{"write", *index};
      return Value::List{"read", region_index(value, Side::Read)};
    }
    const auto* pair = value.as<Value::List>();
    const auto* side = pair != nullptr && pair->size() == 2 ? pair->front().as<std::string>() : nullptr;
    require(side != nullptr && (*side == "read" || *side == "write"), value,
            R"(("read", index), ("write", index) or a buffer's name)");
    return Value::List{*side, region_index(pair->back(), *side == "read" ? Side::Read : Side::Write)};
  }

  const Call& call_;
  const Parameter& parameter_;
  const std::function<BlockRef(const std::string&)>& block_named_;
};

}  // namespace

std::vector<Value> bind_arguments(const Primitive& primitive, Value::List positional, Value::Dict keywords) {
  const auto& parameters = primitive.parameters;
  if (!parameters.empty() && parameters[0].takes == Takes::Loops)
    positional = Value::List(1, Value(std::move(positional)));
  if (positional.size() > parameters.size())
    refuse("{} arguments are too many for {}", positional.size(), signature(primitive));
  std::vector<std::optional<Value>> given(parameters.size());
  std::ranges::move(positional, given.begin());
  for (auto& [keyword, value] : keywords) {
    const auto found = std::ranges::find(parameters, keyword, &Parameter::keyword);
    if (found == parameters.end()) refuse("there is no parameter `{}` in {}", keyword, signature(primitive));
    auto& slot = given[static_cast<std::size_t>(found - parameters.begin())];
    if (slot) refuse("`{}` is given twice", keyword);
    slot = std::move(value);
  }
  std::vector<Value> arguments;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!given[i]) given[i] = parameters[i].fallback;
    if (!given[i]) refuse("`{}` is missing from {}", parameters[i].keyword, signature(primitive));
    arguments.push_back(*std::move(given[i]));
  }
  return arguments;
}

void convert_arguments(Call& call, const std::function<BlockRef(const std::string&)>& block_named) {
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const Parameter& parameter = call.primitive->parameters[i];
    if (call.arguments[i].is_none() && parameter.fallback && parameter.fallback->is_none()) continue;
    call.arguments[i] = Converter(call, parameter, block_named).convert(call.arguments[i], parameter.takes);
  }
}

Stmt find_block(const Function& function, const std::string& name) {
  std::vector<Stmt> found;
  std::vector<std::string_view> names;
  function.root();  // throws for a function without a body
  visit(function.body, [&](const Stmt& stmt) {
    const auto* block = stmt.as<Block>();
    if (block == nullptr) return;
    names.push_back(block->name);
    if (block->name == name) found.push_back(stmt);
  });
  if (found.empty())
    refuse("there is no block `{}` in {}; the blocks are: {}", name, function.name, fmt::join(names, ", "));
  if (found.size() > 1) {
    refuse(
        "{} blocks of {} are named `{}`; reach one through get_child_blocks, get_producers or get_consumers",
        found.size(), function.name, name);
  }
  return found[0];
}

}  // namespace tirproof::detail::sched
