#include "verify/detail/loops/writers.h"

namespace tirproof::detail::proof {
namespace {

TermList cell_of(const Access& access, std::size_t length) {
  TermList cell = access.index;
  cell.insert(cell.end(), access.owner.begin(), access.owner.end());
  cell.resize(length);
  return cell;
}

}  // namespace

TermList WriterFinder::any_index(const Storage& storage) {
  TermList index;
  for (const Term extent : storage.shape) index.push_back(terms_.counter(storage.buffer->name, extent));
  return index;
}

WriterFinder::Inverse WriterFinder::make_inverse(const Access& store, std::size_t shared, bool with_owner,
                                                 bool solved) {
  TermList cell = any_index(*store.storage);
  for (std::size_t i = 0; with_owner && i < store.owner.size(); ++i)
    cell.push_back(terms_.primed(store.place->launch->threads[i]));
  const TermList written = cell_of(store, cell.size());
  std::vector<Equation> equations;
  for (std::size_t i = cell.size(); solved && i-- > 0;) equations.push_back({written[i], cell[i]});
  const TermList& variables = store.place->variables;
  const auto first_unknown = variables.begin() + static_cast<std::ptrdiff_t>(shared);
  Solution solution = solve(terms_, {first_unknown, variables.end()}, std::move(equations),
                            solved ? store.condition : terms_.flag(true));
  solution.values.insert(solution.values.begin(), variables.begin(), first_unknown);

  Event event(store, std::move(solution.values));
  Replacement at = event.binding(terms_);
  const Term domain =
      terms_.all({terms_.in_range(variables, event.values), at(store.condition),
                  terms_.equal(at(written), cell), terms_.equal(at(solution.meanings), solution.free)});
  return {std::move(cell),
          {std::move(event), std::move(solution.free), std::move(solution.meanings), domain}};
}

WriterFinder::Inverse& WriterFinder::inverse(const Access& store, std::size_t shared, bool with_owner) {
  const std::tuple key(store.number, shared, with_owner && !store.owner.empty());
  const auto known = inverses_.find(key);
  if (known != inverses_.end()) return known->second;
  obligations_.check_deadline();
  return inverses_.emplace(key, make_inverse(store, shared, with_owner, /*solved=*/true)).first->second;
}

// ONCE: D(y) => y = inverse(cell(y), free(y))
bool WriterFinder::is_complete(Inverse& inverse) {
  if (inverse.complete) return *inverse.complete;
  const Writers& writers = inverse.writers;
  const Access& store = *writers.event.access;
  Replacement back(terms_, inverse.cell, cell_of(store, inverse.cell.size()));
  for (std::size_t i = 0; i < writers.free.size(); ++i) back.set(writers.free[i], writers.meanings[i]);
  const Term goal = terms_.both(terms_.equal(back(writers.event.values), store.place->variables),
                                terms_.in_range(writers.free, writers.meanings));
  return *(inverse.complete = obligations_.holds("ONCE", store.condition, goal));
}

Writers WriterFinder::instantiate(const Inverse& inverse, const Access& at) {
  const Writers& any = inverse.writers;
  Replacement here(terms_, inverse.cell, cell_of(at, inverse.cell.size()));
  TermList free = terms_.primed(any.free);
  for (std::size_t i = 0; i < free.size(); ++i) here.set(any.free[i], free[i]);
  return {Event(*any.event.access, here(any.event.values)), std::move(free), any.meanings, here(any.domain)};
}

Writers WriterFinder::some(const Access& store, const Access& at, std::size_t shared) {
  return instantiate(inverse(store, shared, true), at);
}

Writers WriterFinder::all(const Access& store, const Access& at, std::size_t shared) {
  Inverse& solved = inverse(store, shared, true);
  if (is_complete(solved)) return instantiate(solved, at);
  return instantiate(make_inverse(store, shared, true, /*solved=*/false), at);
}

// Finds a V such that D(y) => value(y) = V(index(y)).
Term WriterFinder::by_cell(const Access& store, Term value, const TermList& cell) {
  Mentions has_loop(store.place->variables);
  if (!has_loop(value)) return value;
  const Term renamed = Replacement(terms_, store.index, cell)(value);
  if (!has_loop(renamed)) return renamed;

  Inverse& solved = inverse(store, 0, false);
  const Term tag = solved.writers.event.binding(terms_)(value);
  if (Mentions(solved.writers.free)(tag)) return nullptr;
  if (Replacement(terms_, solved.cell, store.index)(tag) != value && !is_complete(solved)) return nullptr;
  return Replacement(terms_, solved.cell, cell)(tag);
}

}  // namespace tirproof::detail::proof
