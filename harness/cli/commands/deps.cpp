#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/check/json.h"
#include "harness/check/text.h"
#include "harness/cli/flags.h"
#include "verify/dependences.h"

namespace tirproof::detail::cli {
namespace {

using Lines = std::vector<std::string>;

/// Rows whose cells are padded to their column, so that they line up.
std::string table(const std::vector<Lines>& rows) {
  std::vector<std::size_t> widths;
  for (const Lines& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Lines& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      text += fmt::format("  {:{}}", row[i], i + 1 < row.size() ? widths[i] : 0);
    text += '\n';
  }
  return rows.empty() ? "  none\n" : text;
}

std::string site_text(const AccessSite& access) {
  return access.pos ? fmt::format("{} (line {})", access.block, access.pos.line) : access.block;
}

Lines names_of(const Dependences& found, const std::vector<std::size_t>& loops) {
  Lines names;
  for (const std::size_t loop : loops) names.push_back(found.loops[loop].name);
  return names;
}

Lines distances_of(const Dependence& dependence) {
  Lines distances;
  for (const Distance& distance : dependence.distances) distances.push_back(to_string(distance));
  return distances;
}

/// Rows in order, each once.
struct Distinct {
  std::vector<Lines> rows;
  std::set<Lines> seen;
};

void add_row(Distinct& distinct, Lines row) {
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
  return table(distinct.rows);
}

std::string loops_text(const Dependences& found) {
  std::vector<Lines> rows;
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
                           fmt::join(names_of(found, dependence.loops), ", "))});
    }
    const std::string verdict =
        !loop.may_be_parallel ? (only_reduces ? "not parallel: it carries a reduction" : "not parallel")
        : loop.private_buffers.empty() ? "may run in parallel"
                                       : fmt::format("may run in parallel, each iteration with its own {}",
                                                     fmt::join(loop.private_buffers, ", "));
    rows.push_back({std::string(loop.depth, ' ') + loop.name,
                    loop.pos ? fmt::format("line {}", loop.pos.line) : "", loop.kind, verdict});
    rows.insert(rows.end(), carried.rows.begin(), carried.rows.end());
  }
  return table(rows);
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
  return table(distinct.rows);
}

Json line_of(const SourcePos& pos) { return pos ? Json(pos.line) : Json(); }

/// A number where it is one.
Json number_or_text(const std::string& text) {
  return text.empty()                                          ? Json()
         : Json::accept(text) && Json::parse(text).is_number() ? Json::parse(text)
                                                               : Json(text);
}

Json json_of(const AccessSite& access) { return {{"block", access.block}, {"line", line_of(access.pos)}}; }

Json json_of(const Dependences& found) {
  Json json = {{"loops", Json::array()}, {"dependences", Json::array()}, {"accesses", Json::array()}};
  for (const LoopFacts& loop : found.loops) {
    json["loops"].push_back({{"name", loop.name},
                             {"line", line_of(loop.pos)},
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
         {"source", json_of(found.accesses[dependence.source])},
         {"sink", json_of(found.accesses[dependence.sink])},
         {"carried_by", dependence.carrier ? Json(found.loops[*dependence.carrier].name) : Json()},
         {"loops", names_of(found, dependence.loops)},
         {"distance", distance},
         {"reduction", dependence.reduction}});
  }
  for (const AccessSite& access : found.accesses) {
    json["accesses"]
        .emplace_back(json_of(access))
        .update({{"buffer", access.buffer},
                 {"writes", access.writes},
                 {"loop", access.loop.empty() ? Json() : Json(access.loop)},
                 {"stride", number_or_text(access.stride)}});
  }
  return json;
}

class Deps : public Command {
public:
  Usage usage() override {
    return {"Show a program's dependences, the loops that may run in parallel, and its strides",
            "tirproof deps program.py --schedule schedule.py",
            joined({program_.arguments(), {json_flag(json_)}})};
  }

  Exit run() override {
    const ProofOptions options = program_.proof.options();
    const std::vector<DescribedFunction> loaded = check::load_functions(program_.files, options);
    Exit status = Exit::Passed;
    for (const DescribedFunction& each : loaded) {
      Json json = make_record({{"function", each.function.name}});
      std::string text;
      try {
        const Dependences found = find_dependences(each.function, options);
        json.update(json_of(found));
        text = fmt::format("between blocks\n{}\nloops\n{}\ninnermost strides, in elements\n{}",
                           blocks_text(found), loops_text(found), strides_text(found));
      } catch (const Unsupported& error) {
        const std::string reason = reason_of(error);
        json.update({{"verdict", "unknown"}, {"reason", reason}});
        text = fmt::format("unknown: {}\n", reason);
        status = Exit::Unknown;
      }
      if (loaded.size() > 1) text = fmt::format("{}\n{}\n", each.function.name, check::indented(text, 2));
      fmt::print("{}", json_ ? json_line(json) + "\n" : text);
    }
    return status;
  }

private:
  ProgramFlags program_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> deps_command() { return std::make_unique<Deps>(); }

}  // namespace tirproof::detail::cli
