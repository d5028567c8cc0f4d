#include "ir/formats/detail/tvm_json/node_graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <set>

#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include "ir/formats/json_nesting.h"
#include "support/error.h"

namespace tirproof::detail::tvm_json {
namespace {

// Unlike a record's, its objects may be huge, and so are maps.
using nlohmann::json;

// TVM writes Infinity and NaN bare, which JSON forbids.
json parse(std::string_view text) {
  require_shallow_json(text);
  std::string strict;
  strict.reserve(text.size());
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (in_string && c == '\\' && at + 1 < text.size())
      strict += text[at++];
    else if (c == '"')
      in_string = !in_string;
    if (!in_string && (c == 'I' || c == 'N' || c == '-')) {
      const std::string_view word = c == 'I' ? "Infinity" : c == 'N' ? "NaN" : "-Infinity";
      if (text.substr(at).starts_with(word)) {
        strict += fmt::format("\"{}\"", word);
        at += word.size() - 1;
        continue;
      }
    }
    strict += text[at];
  }
  try {
    return json::parse(strict);
  } catch (const json::parse_error& error) {
    throw InputError(fmt::format("this is not JSON: it goes wrong at byte {}", error.byte));
  } catch (const json::exception&) {
    throw InputError("this JSON holds a number that is out of range");
  }
}

std::string from_base64(std::string_view text) {
  namespace iterators = boost::archive::iterators;
  using Bytes = iterators::transform_width<iterators::binary_from_base64<const char*>, 8, 6>;
  std::string bytes((text.find_last_not_of('=') + 1) * 6 / 8, '\0');
  try {
    std::copy_n(Bytes(text.data()), bytes.size(), bytes.begin());
  } catch (const iterators::dataflow_exception&) {
    throw InputError("the module is not in base64");
  }
  return bytes;
}

std::string plain_text(const json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value.get<bool>() ? "1" : "0";
  if (value.is_number_float()) return fmt::to_string(value.get<double>());
  return value.is_number_integer() ? fmt::to_string(value.get<std::int64_t>()) : "";
}

}  // namespace

std::int64_t parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const char* last = text.data() + text.size();
  auto [end, error] = std::from_chars(text.data(), last, value);
  // The upper half of uint64 is carried as its bit pattern.
  if (std::uint64_t bits = 0;
      error != std::errc{} && std::from_chars(text.data(), last, bits).ec == std::errc{}) {
    value = static_cast<std::int64_t>(bits);
    error = {};
  }
  if (error != std::errc{} || end != last) {
    throw InputError(
        fmt::format("expected an integer in the node graph, but found {}", json_string(text.substr(0, 40))));
  }
  return value;
}

std::string NodeGraph::fingerprint(Id id) const { return fmt::format("{} {} {}", id, nodes_.size(), hash_); }

// Nothing marks a field as a reference, so any that could be one is followed.
std::string NodeGraph::names_under(Id id, std::size_t& budget) const {
  std::string names;
  std::set<Id> seen;
  for (std::vector<Id> pending{id}; !pending.empty();) {
    const Id next = pending.back();
    pending.pop_back();
    if (next >= nodes_.size() || !seen.insert(next).second) continue;
    const Node& found = nodes_[next];
    const std::size_t length = names.size();
    if (found.kind == "String") names += " " + found.content;
    pending.insert(pending.end(), found.items.begin(), found.items.end());
    for (const auto& [name, value] : found.fields) {
      Id other = 0;
      const char* end = value.text.data() + value.text.size();
      if (std::from_chars(value.text.data(), end, other).ptr == end) {
        pending.push_back(other);
      } else if (name == "name_hint" || name == "global_symbol" || name == "value") {
        names += " " + value.text;
      }
    }
    const std::size_t cost = 1 + found.items.size() + found.fields.size() + (names.size() - length) / 16;
    if (cost > budget) throw InputError("the node graph has too many functions that are not modelled");
    budget -= cost;
  }
  return names;
}

NodeGraph::NodeGraph(std::string_view text) : hash_(std::hash<std::string_view>{}(text)) {
  const json graph = parse(text);
  is_020_ = graph.contains("root");
  try {
    root_ = graph.at(is_020_ ? "root" : "root_index").get<Id>();
    const auto& written = graph.at("nodes").get_ref<const json::array_t&>();
    nodes_.resize(written.size());
    for (Id id = 0; id < written.size(); ++id) {
      const json& from = written[id];
      Node node;
      const auto& type = from.at(is_020_ ? "type_key" : "type").get_ref<const std::string&>();
      node.kind = type.empty()                 ? "None"
                  : type.starts_with("relax.") ? type
                                               : type.substr(type.rfind('.') + 1);
      for (const auto& [key, part] : from.get_ref<const json::object_t&>()) {
        if (key == "repr_b64") node.content = from_base64(plain_text(part));
        if (key != "data" && key != "attrs" && key != "repr_str") continue;
        if (part.is_object()) {
          for (const auto& [name, value] : part.get_ref<const json::object_t&>()) {
            node.fields.emplace(name, Field{plain_text(value), value.is_string()});
          }
        } else if (!part.is_array()) {
          node.content = plain_text(part);
        }
        // Version 0.20 lists a map's string keys apart; each becomes a node here.
        for (std::size_t i = 0; part.is_array() && i < part.size(); ++i) {
          if (from.contains("keys")) {
            node.items.push_back(nodes_.size());
            nodes_.push_back({"String", plain_text(from.at("keys").at(i))});
          }
          node.items.push_back(part[i].get<Id>());
        }
      }
      if (node.kind == "Map" && node.items.size() % 2 != 0)
        throw InputError("a map of the node graph lacks a value");
      nodes_[id] = std::move(node);
    }
  } catch (const json::exception&) {
    throw InputError("this JSON is not a node graph, as tvm.ir.save_json writes it");
  }
  boxes_integers_ = boxes_integers();
}

// Since 0.27.0 an IntImm's value refers to a node, and before it was the number. Nothing marks which, but a
// number is seldom the place of a boxed integer, and every module holds a 1, which never is.
bool NodeGraph::boxes_integers() const {
  return !is_020_ && std::ranges::all_of(nodes_, [&](const Node& node) {
    const auto value = node.fields.find("value");
    if (node.kind != "IntImm" || value == node.fields.end()) return true;
    const auto id = static_cast<Id>(parse_integer(value->second.text));
    return id < nodes_.size() && (nodes_[id].kind == "int" || nodes_[id].kind == "BigInt");
  });
}

const NodeGraph::Node& NodeGraph::node(Id id) const {
  if (id >= nodes_.size()) throw InputError(fmt::format("the node graph has no node {}", id));
  return nodes_[id];
}

const NodeGraph::Field& NodeGraph::field(Id id, std::string_view name) const {
  const auto found = node(id).fields.find(name);
  if (found == node(id).fields.end())
    throw InputError(fmt::format("node {}, a {}, has no `{}`", id, kind(id), name));
  return found->second;
}

Id NodeGraph::child(Id id, std::string_view name) const { return static_cast<Id>(integer(id, name)); }

std::int64_t NodeGraph::integer(Id id, std::string_view name) const {
  return parse_integer(field(id, name).text);
}

const std::string& NodeGraph::text(Id id, std::string_view name) const {
  const Field& found = field(id, name);
  return found.quoted && !is_020_ ? found.text : content(child(id, name));
}

const std::string& NodeGraph::constant(Id id) const {
  return boxes_integers_ && kind(id) == "IntImm" ? content(child(id, "value")) : field(id, "value").text;
}

std::string_view NodeGraph::dtype(Id id) const {
  if (has(id, "dtype") && field(id, "dtype").quoted) return field(id, "dtype").text;
  const Id type = child(id, has(id, "dtype") ? "dtype" : "ty");
  if (kind(type) == "PrimType") return field(type, "dtype").text;
  return kind(type) == "TupleType" ? "void" : "handle";
}

std::string unpack_workload(std::string_view line) {
  constexpr std::size_t kLengthBytes = 8;
  const json pair = parse(line);
  if (!pair.is_array() || pair.size() != 2 || !pair[1].is_string()) {
    throw InputError("a workload is [\"hash\", \"the module in base64\"]");
  }
  const std::string bytes = from_base64(pair[1].get_ref<const std::string&>());
  std::uint64_t length = 0;
  for (std::size_t i = std::min(kLengthBytes, bytes.size()); i > 0; --i) {
    length = length << 8U | static_cast<unsigned char>(bytes[i - 1]);
  }
  if (bytes.size() < kLengthBytes || length != bytes.size() - kLengthBytes) {
    throw InputError("the workload's module is cut short or damaged");
  }
  return bytes.substr(kLengthBytes);
}

std::string json_string(std::string_view text) {
  return json(text).dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace tirproof::detail::tvm_json
