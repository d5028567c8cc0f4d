// How a source records that it is the code of a notebook or a page, and which part of it is meant. Both are
// comments in its text, so they stay with every copy of it.
#pragma once

#include <string>
#include <string_view>

#include "support/source.h"

namespace tirproof::detail {

/// The line that opens a cell of a notebook, counted from 1. It may also hold a statement.
std::string cell_opening(int cell, std::string_view statement);

struct CellLine {
  /// 0 outside a notebook, where `line` is the file's.
  int cell = 0;
  int line = 0;
};
CellLine cell_line(const SourcePos& pos);
/// "12" or "cell 3:2", to follow a file's name and a colon.
std::string short_line(const SourcePos& pos);
/// "line 12" or "cell 3, line 2".
std::string line_name(const SourcePos& pos);

/// The source that `FILE:PART` names. `part` is one line.
Source with_part(const Source& source, std::string_view part);
/// Empty if the whole file is meant.
std::string_view part_of(const Source& source);
std::string_view text_without_part(const Source& source);

}  // namespace tirproof::detail
