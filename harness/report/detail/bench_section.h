// The tables and plots of bench's results.
#pragma once

#include <string_view>
#include <vector>

#include "harness/report/detail/layers.h"

namespace tirproof::detail::report {

void add_bench_section(const std::vector<Machine>& machines, const Options& options, Report& report);
/// Whether that kind of table was asked for, or none was and `usually` holds.
bool wants_table(const Options& options, std::string_view kind, bool usually);

/// A row for each suite or workload, with its mean speed-up. It may have none.
Table summary_table(const std::vector<Grid>& grids);
Table layer_table(const Grid& grid, const Options& options);
/// A table for each suite or workload that `timings` has. `suffix` ends each title.
std::vector<Table> kernel_tables(const std::vector<const Timing*>& timings, std::string_view suffix);
Table ceiling_table(const Machine& machine, std::string_view suffix);

/// Each layer of the suites, or the best schedule of each shape outside them, against its baseline.
std::vector<Figure> layer_plots(const std::vector<Grid>& grids);
/// Each system at each shape outside the suites.
std::vector<Figure> variant_plots(const std::vector<Grid>& grids);
std::vector<Figure> roofline_plots(const std::vector<Grid>& grids);

}  // namespace tirproof::detail::report
