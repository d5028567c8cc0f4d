#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/check/analyses.h"
#include "harness/check/detail/analysed.h"
#include "harness/check/json.h"
#include "harness/check/text.h"
#include "support/columns.h"
#include "support/document.h"
#include "verify/dependences.h"

namespace tirproof::detail::check {
namespace {

using Cells = std::vector<std::string>;

std::string section_text(const std::vector<Cells>& rows) {
  return indented(rows.empty() ? "none\n" : aligned(rows), 2);
}

std::string site_text(const AccessSite& access) {
  return access.pos ? fmt::format("{} ({})", access.block, line_name(access.pos)) : access.block;
}

Cells loop_names(const Dependences& found, const std::vector<std::size_t>& loops) {
  Cells names;
  for (const std::size_t loop : loops) names.push_back(found.loops[loop].name);
  return names;
}

Cells distances_of(const Dependence& dependence) {
  Cells distances;
  for (const Distance& distance : dependence.distances) distances.push_back(to_string(distance));
  return distances;
}

/// Rows in order, each once.
struct Distinct {
  std::vector<Cells> rows;
  std::set<Cells> seen;
};

void add_row(Distinct& distinct, Cells row) {
  if (distinct.seen.insert(row).second) distinct.rows.push_back(std::move(row));
}

std::string blocks_text(const Dependences& found) {
  Distinct distinct;
  for (const Dependence& dependence : found.dependences) {
    const AccessSite &from = found.accesses[dependence.source], &to = found.accesses[dependence.sink];
    if (from.block != to.block)
      add_row(distinct, {fmt::format("{} -> {}", from.block, to.block),
                         fmt::format("{} on {}", to_string(dependence.kind), from.buffer)});
  }
  return section_text(distinct.rows);
}

std::string loops_text(const Dependences& found) {
  std::vector<Cells> rows;
  for (std::size_t number = 0; number < found.loops.size(); ++number) {
    const LoopFacts& loop = found.loops[number];
    Distinct carried;
    bool only_reduces = true;
    for (const Dependence& dependence : found.dependences) {
      if (dependence.carrier != number) continue;
      const AccessSite& from = found.accesses[dependence.source];
      only_reduces = only_reduces && dependence.reduction;
      add_row(carried,
              {"", "", "",
               fmt::format("  {} on {}, {} -> {}, distance ({}) over ({})", to_string(dependence.kind),
                           from.buffer, site_text(from), site_text(found.accesses[dependence.sink]),
                           fmt::join(distances_of(dependence), ", "),
                           fmt::join(loop_names(found, dependence.loops), ", "))});
    }
    const std::string verdict =
        !loop.may_be_parallel ? (only_reduces ? "not parallel: it carries a reduction" : "not parallel")
        : loop.private_buffers.empty() ? "may run in parallel"
                                       : fmt::format("may run in parallel, each iteration with its own {}",
                                                     fmt::join(loop.private_buffers, ", "));
    rows.push_back(
        {std::string(loop.depth, ' ') + loop.name, loop.pos ? line_name(loop.pos) : "", loop.kind, verdict});
    rows.insert(rows.end(), carried.rows.begin(), carried.rows.end());
  }
  return section_text(rows);
}

std::string strides_text(const Dependences& found) {
  Distinct distinct;
  for (const AccessSite& access : found.accesses) {
    add_row(
        distinct,
        {site_text(access), fmt::format("{} {}", access.writes ? "writes" : "reads", access.buffer),
         access.loop.empty()
             ? "in no loop"
             : fmt::format("{} along {}", access.stride.empty() ? "varies" : access.stride, access.loop)});
  }
  return section_text(distinct.rows);
}

Json line_or_null(const SourcePos& pos) { return pos ? Json(cell_line(pos).line) : Json(); }

/// A number where it is one.
Json number_or_text(const std::string& text) {
  return text.empty()                                          ? Json()
         : Json::accept(text) && Json::parse(text).is_number() ? Json::parse(text)
                                                               : Json(text);
}

Json site_json(const AccessSite& access) {
  return {{"block", access.block}, {"line", line_or_null(access.pos)}};
}

Json dependences_json(const Dependences& found) {
  Json json = {{"loops", Json::array()}, {"dependences", Json::array()}, {"accesses", Json::array()}};
  for (const LoopFacts& loop : found.loops) {
    json["loops"].push_back({{"name", loop.name},
                             {"line", line_or_null(loop.pos)},
                             {"depth", loop.depth},
                             {"kind", loop.kind},
                             {"parallel", loop.may_be_parallel},
                             {"private", loop.private_buffers}});
  }
  for (const Dependence& dependence : found.dependences) {
    Json distance = Json::array();
    for (const std::string& text : distances_of(dependence)) distance.push_back(number_or_text(text));
    json["dependences"].push_back(
        {{"kind", to_string(dependence.kind)},
         {"buffer", found.accesses[dependence.source].buffer},
         {"source", site_json(found.accesses[dependence.source])},
         {"sink", site_json(found.accesses[dependence.sink])},
         {"carried_by", dependence.carrier ? Json(found.loops[*dependence.carrier].name) : Json()},
         {"loops", loop_names(found, dependence.loops)},
         {"distance", distance},
         {"reduction", dependence.reduction}});
  }
  for (const AccessSite& access : found.accesses) {
    json["accesses"]
        .emplace_back(site_json(access))
        .update({{"buffer", access.buffer},
                 {"writes", access.writes},
                 {"loop", access.loop.empty() ? Json() : Json(access.loop)},
                 {"stride", number_or_text(access.stride)}});
  }
  return json;
}

Analysis dependences_of_function(const Function& function, const ProofOptions& options) {
  Json json = make_record({{"function", function.name}});
  try {
    const Dependences found = find_dependences(function, options);
    json.update(dependences_json(found));
    return {Outcome::Proved,
            fmt::format("between blocks\n{}\nloops\n{}\ninnermost strides, in elements\n{}",
                        blocks_text(found), loops_text(found), strides_text(found)),
            json_line(json) + "\n"};
  } catch (const Unsupported& error) {
    const std::string reason = reason_of(error);
    json.update({{"verdict", "unknown"}, {"reason", reason}});
    return {Outcome::Unknown, fmt::format("unknown: {}\n", reason), json_line(json) + "\n"};
  }
}

}  // namespace

Analysis dependences_of_module(const Module& module, const ProofOptions& options) {
  const std::vector<DescribedFunction> functions = functions_to_analyse(module, options);
  const auto results = analyse_each(functions, options.jobs, [&](const DescribedFunction& each) {
    return dependences_of_function(each.function, options);
  });
  if (results.size() == 1) return results[0];
  Analysis all;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].outcome == Outcome::Unknown) all.outcome = Outcome::Unknown;
    all.text += fmt::format("{}\n{}\n", functions[i].function.name, indented(results[i].text, 2));
    all.json += results[i].json;
  }
  return all;
}

}  // namespace tirproof::detail::check
