// Writes a flat program down as a walk over a function goes: its places, storages and accesses.
#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "ir/gpu/placement.h"
#include "verify/detail/flat/program.h"
#include "verify/detail/flat/translate.h"

namespace tirproof::detail::proof {

class Recorder {
public:
  Recorder(Terms& terms, const Function& function, const Placement& placement, const Interface& interface);

  /// What stands round the current statement. Call `moved` after changing it.
  Place here;
  const Kernel* kernel = nullptr;
  /// The tag of each of the launch's thread axes.
  std::vector<ThreadAxis> thread_tags;

  Translator& exprs() { return exprs_; }
  /// Call it for every store before the walk.
  void expect_store(const Buffer& buffer);
  void moved();
  const Place* place();
  void demand(Demand::Kind kind, Term path, Term claim, TermList operands = {});
  /// These note that the reads in `expr` decide an index or a guard.
  Term index(const Expr& expr, Term path = nullptr);
  Term condition(const Expr& expr);
  void add_view(const View& view);
  void store(const Store& store);
  void assume(const std::string& text);

  /// The accesses from `first` on are those of a reduction across the threads of `tags`.
  void close_reduction(std::size_t first, const Block& block, const std::vector<ThreadAxis>& tags);
  /// The result of such a reduction is there only once its loop has ended.
  void close_reduction_loop(std::size_t first);

  Program& program() { return program_; }
  Program finish();

private:
  struct Window {
    Buffer source;
    TermList origin, shape;
  };

  Storage& storage_of(const Buffer& buffer);
  Storage& add_storage(const Buffer& buffer);
  Access locate(Buffer buffer, const std::vector<Expr>& indices, Term path);
  TermList owner_of_copy(const Buffer& buffer);
  const Access& record(Access access);
  Term load(const Expr& load, Term path);
  void note_division(Term path, Term dividend, Term divisor);
  void store_by_cases(const Access& cell, Term condition, Term value, int splits);
  void note_deciding(Term value, Term path, std::set<std::pair<Term, Term>>& seen);

  Terms& terms_;
  const Placement& placement_;
  const Interface& interface_;
  Program program_;
  Translator exprs_;
  const Place* place_ = nullptr;
  std::size_t first_access_here_ = 0;
  std::map<std::pair<const BufferNode*, const Launch*>, Storage*> storages_;
  std::unordered_map<const BufferNode*, Window> views_;
  /// For the result of a reduction across threads: the axes that it was reduced across.
  std::map<const Storage*, std::vector<bool>> reduced_;
  std::unordered_set<std::size_t> in_own_reduction_;
};

}  // namespace tirproof::detail::proof
