#include "backends/llvm/detail/dot_products.h"

#include <algorithm>
#include <optional>

#include "backends/llvm/detail/loop_passes.h"
#include "backends/lower/passes.h"
#include "ir/arith/facts.h"
#include "ir/core/calls.h"
#include "ir/core/dot_product.h"
#include "ir/core/search.h"
#include "ir/gpu/scope.h"

namespace tirproof::detail::cpu {
namespace {

constexpr Type kWord = Type::UInt32;
/// In a shorter loop, the sums of `with_mixed_signs` cost more than they save.
constexpr std::int64_t kFewestSteps = 4;

bool loads_from(const Expr& expr, const Buffer& buffer) {
  return any_node(expr, [&](const Expr& node) { return node.buffer() == buffer; });
}

/// A loop round one store, which may have guards on indices.
struct WordLoop {
  Var var;
  std::vector<Expr> guards;
  Expr cell;
  /// The two factors of `cell += a * b`, before they are widened; or the one value that is copied.
  std::vector<Expr> operands;

  bool copies() const { return operands.size() == 1; }
  int elements() const { return bits(kWord) / bits(operands[0].type()); }
};

/// Those of the term in `cell + term`.
std::vector<Expr> narrow_factors(const Expr& value, const Expr& cell) {
  if (value.op() != Op::Add || value.type() != cell.type() || !contains(value.args(), cell)) return {};
  return dot_product_factors(value.arg(equal(value.arg(0), cell) ? 1 : 0));
}

std::optional<WordLoop> as_word_loop(const For& loop) {
  WordLoop word{.var = loop.var};
  Stmt inner = loop.body;
  for (const If* branch = nullptr; (branch = inner.as<If>()) != nullptr; inner = branch->then_body) {
    if (branch->else_body || has_load(branch->condition)) return std::nullopt;
    word.guards.push_back(branch->condition);
  }
  const auto* store = inner.as<Store>();
  if (store == nullptr || std::ranges::any_of(store->indices, has_load)) return std::nullopt;
  word.cell = make_load(store->buffer, store->indices);
  const int width = bits(word.cell.type());
  if (!uses(word.cell, loop.var)) {
    word.operands = narrow_factors(store->value, word.cell);
  } else if (width == 8 || width == 16) {
    word.operands = {cast(word.cell.type(), store->value)};
  }
  const auto reads_result = [&](const Expr& operand) { return loads_from(operand, store->buffer); };
  if (word.operands.empty() || std::ranges::any_of(word.operands, reads_result)) return std::nullopt;
  return word;
}

/// Integer sums and copies give the same results as words, so they need no annotation.
bool fills_word(const For& loop, bool in_lanes) {
  const auto word =
      loop.kind == LoopKind::Serial || loop.kind == LoopKind::Unrolled ? as_word_loop(loop) : std::nullopt;
  if (!word || !loop.extent.is_int(word->elements())) return false;
  return word->cell.type() == Type::Float32 ? find_attribute(loop.annotations, kDotProduct) != nullptr
                                            : in_lanes;
}

Stmt mark_words(const Stmt& stmt, bool in_lanes) {
  const auto* loop = stmt.as<For>();
  if (loop != nullptr && fills_word(*loop, in_lanes)) {
    For marked = *loop;
    marked.kind = LoopKind::Serial;
    set_attribute(marked.annotations, std::string(kOverWord), {.scalar = 1});
    return stmt.with(std::move(marked));
  }
  in_lanes |= loop != nullptr && loop->kind == LoopKind::Vectorized;
  return map_children(stmt, [&](const Stmt& child) { return mark_words(child, in_lanes); });
}

bool are_adjacent_loads(const std::vector<Expr>& elements, const Arith& known) {
  const Expr& first = elements[0];
  if (first.op() != Op::Load || first.args().size() != 1 || !first.buffer()->strides.empty()) return false;
  for (std::int64_t i = 1; i < std::ssize(elements); ++i) {
    if (elements[i].op() != Op::Load || elements[i].buffer() != first.buffer() ||
        !known.can_prove_equal(elements[i].arg(0), first.arg(0) + i))
      return false;
  }
  return true;
}

/// The first element is in the lowest bits.
Expr word_of(const std::vector<Expr>& elements, const Arith& known) {
  if (are_adjacent_loads(elements, known)) return make_call(std::string(kLoadWord), kWord, {elements[0]});
  Expr word;
  for (std::int64_t i = 0; i < std::ssize(elements); ++i) {
    const int width = bits(elements[i].type());
    const Expr raw = make_call("reinterpret", width == 8 ? Type::UInt8 : Type::UInt16, {elements[i]});
    const Expr placed = make_pure_call("shift_left", {cast(kWord, raw), make_int(i * width, kWord)});
    word = word ? make_pure_call("bitwise_or", {word, placed}) : placed;
  }
  return word;
}

Expr zero_of(Type type, double sign = 1) {
  return is_float(type) ? make_float(sign * 0.0, type) : make_int(0, type);
}

Expr dot_words(const Expr& sum, const Expr& a, Type of_a, const Expr& b, Type of_b) {
  return make_call(std::string(kDotWords), sum.type(), {sum, a, b, zero_of(of_a), zero_of(of_b)});
}

Store assignment(const Expr& cell, const Expr& value) { return {cell.buffer(), cell.args(), value}; }

Stmt with_word_calls(const Stmt& stmt, const WordLoop& word, const Arith& known) {
  const auto at = [&](const Expr& expr, int element) {
    const Stmt step = stmt.with(Evaluate{substitute(expr, {{word.var, element}})});
    return lower::simplify(step, known).as<Evaluate>()->value;
  };
  std::vector<Expr> runs;
  Expr any_runs = make_bool(false);
  for (int i = 0; i < word.elements(); ++i) {
    runs.push_back(at(logical_and(lt(word.var, stmt.as<For>()->extent), conjunction(word.guards)), i));
    any_runs = logical_or(any_runs, runs.back());
  }
  const auto elements_of = [&](const Expr& operand, const Expr& absent) {
    std::vector<Expr> elements;
    for (int i = 0; i < word.elements(); ++i) {
      elements.push_back(runs[i].is_int(1)   ? at(operand, i)
                         : runs[i].is_int(0) ? absent
                                             : make_choice(Op::IfThenElse, runs[i], at(operand, i), absent));
    }
    return elements;
  };
  const Expr& a = word.operands[0];
  if (word.copies()) {
    const std::vector<Expr> cells = elements_of(word.cell, zero_of(a.type()));
    if (!are_adjacent_loads(cells, known)) return stmt;
    const Expr value = word_of(elements_of(a, {}), known);
    return stmt.with(Evaluate{make_call(std::string(kStoreWord), Type::Void, {cells[0], value})});
  }
  // A step that does not run adds -0 * 0, which changes no sum.
  const Expr& b = word.operands[1];
  const Stmt update = stmt.with(assignment(
      word.cell, dot_words(word.cell, word_of(elements_of(a, zero_of(a.type(), -1)), known), a.type(),
                           word_of(elements_of(b, zero_of(b.type())), known), b.type())));
  return any_runs.is_int(1) ? update : stmt.with(If{any_runs, update, {}});
}

Stmt in_vector(const Var& lane, std::int64_t lanes, const Stmt& body) {
  return Stmt(
      For{.var = lane, .extent = make_int(lanes, lane.type()), .kind = LoopKind::Vectorized, .body = body});
}

Type other_sign(Type byte) { return is_signed(byte) ? Type::UInt8 : Type::Int8; }

Buffer integer_registers(const char* name, std::int64_t count) {
  return make_buffer(
      {.name = name, .type = Type::Int32, .shape = {count}, .scope = scope_name(StorageScope::Register)});
}

/// Sets `totals[i]` to the sum of the bytes of `words[i]` over all of `loop`, whose iterations become lanes.
Stmt sum_bytes(const For& loop, const std::vector<Expr>& words, Type byte, const Buffer& totals, int lanes) {
  const Buffer partial = integer_registers("partial", std::ssize(words) * lanes);
  const Var lane = make_var("lane", Type::Int64), chunk = make_var("chunk", Type::Int64);
  const auto for_each_word = [&](const std::function<Store(std::int64_t, const Expr&)>& make) {
    std::vector<Stmt> stores;
    for (std::int64_t i = 0; i < std::ssize(words); ++i)
      stores.emplace_back(make(i, make_load(partial, {lane + i * lanes})));
    return make_sequence(stores);
  };
  const auto add_from = [&](const Expr& start) {
    // Offsets are in int64, and must stay linear in the lane.
    const auto at_lane = [&, wide = cast(Type::Int64, loop.var)](const Expr& node) {
      return equal(node, wide) ? start + lane : node;
    };
    return for_each_word([&](std::int64_t i, const Expr& sum) {
      const Expr word = substitute(rewrite(words[i], at_lane), {{loop.var, start + lane}});
      return assignment(sum, dot_words(sum, word, byte, make_int(0x01010101, kWord), other_sign(byte)));
    });
  };
  const Expr chunks = floordiv(maximum(cast(Type::Int64, loop.extent), 0), lanes);
  const Stmt clear = for_each_word([](std::int64_t, const Expr& sum) { return assignment(sum, 0); });
  const Stmt whole(
      For{.var = chunk, .extent = chunks, .body = in_vector(lane, lanes, add_from(chunk * lanes))});
  const Stmt rest(If{lt(chunks * lanes + lane, loop.extent), add_from(chunks * lanes), {}});
  const Stmt fold = for_each_word([&](std::int64_t i, const Expr& sum) {
    return Store{totals, {i}, make_call(std::string(kSumLanes), Type::Int32, {sum})};
  });
  return Stmt(Allocate{partial, make_sequence({in_vector(lane, lanes, clear), whole,
                                               in_vector(lane, lanes, make_sequence({rest, fold}))})});
}

bool only_prefetches(const Stmt& stmt) {
  return !any_stmt(stmt, [](const Stmt& node) {
    if (const auto* evaluate = node.as<Evaluate>()) return evaluate->value.name() != kPrefetch;
    return node.as<Sequence>() == nullptr && (node.as<If>() == nullptr || has_load(node.as<If>()->condition));
  });
}

// x86 multiplies only unsigned bytes by signed ones. Flipping the top bit of x gives it the other type, and
// adds 128 to it if it was signed, or else -128. So, for signed bytes,
//
//     sum(x * y) = sum(flipped(x) * y) - 128 * sum(y)
//
// and that holds when the sums wrap. With y the factor that all lanes share, one instruction adds up a whole
// vector of its steps, so the last sum is nearly free.
Stmt with_mixed_signs(const Stmt& stmt, int lanes) {
  For loop = *stmt.as<For>();
  if (loop.extent.as_int().value_or(kFewestSteps) < kFewestSteps) return stmt;
  const std::vector<Buffer> results = written_buffers(loop.body);
  const auto reads_result = [&](const Expr& word) {
    return std::ranges::any_of(results, [&](const Buffer& result) { return loads_from(word, result); });
  };
  std::vector<Stmt> items = items_of(loop.body), corrections;
  const Buffer totals = integer_registers("totals", std::ssize(items));
  std::vector<Expr> shared;
  Type byte = Type::Void;
  for (Stmt& item : items) {
    if (only_prefetches(item)) continue;
    const auto* vector = item.as<For>();
    const Store* store = vector && vector->kind == LoopKind::Vectorized ? vector->body.as<Store>() : nullptr;
    if (store == nullptr || store->value.op() != Op::Call || store->value.name() != kDotWords) return stmt;
    const std::vector<Expr>& args = store->value.args();
    const Expr& cell = args[0];
    const bool shares_first = !uses(args[1], vector->var);
    const Expr &x = args[shares_first ? 2 : 1], &y = args[shares_first ? 1 : 2];
    if (byte == Type::Void) byte = args[3].type();
    if (bits(byte) != 8 || args[3].type() != byte || args[4].type() != byte || uses(y, vector->var) ||
        uses(cell, loop.var) || reads_result(x) || reads_result(y))
      return stmt;
    if (!contains(shared, y)) shared.push_back(y);
    const std::int64_t place =
        std::ranges::find_if(shared, [&](const Expr& word) { return equal(word, y); }) - shared.begin();
    const auto update = [&](const Expr& value) {
      return in_vector(vector->var, vector->extent.int_value(), item.with(assignment(cell, value)));
    };
    const Expr excess = make_load(totals, {place}) * (is_signed(byte) ? 128 : -128);
    corrections.push_back(update(cell - cast(cell.type(), excess)));
    const Expr flipped = make_pure_call("bitwise_xor", {x, make_int(0x80808080, kWord)});
    item = update(dot_words(cell, flipped, other_sign(byte), y, byte));
  }
  if (shared.empty()) return stmt;
  loop.body = make_sequence(items);
  const Stmt correct(Allocate{
      totals, make_sequence({sum_bytes(loop, shared, byte, totals, lanes), make_sequence(corrections)})});
  return make_sequence({stmt.with(loop), stmt.with(If{gt(loop.extent, 0), correct, {}})});
}

Stmt select_words(const Stmt& stmt, const Arith& known, const Target& target, bool in_lanes) {
  const auto* loop = stmt.as<For>();
  // One may have lost its other statements, such as an init, since the loops were marked.
  if (is_over_word(stmt) || (loop != nullptr && fills_word(*loop, in_lanes))) {
    if (const auto word = as_word_loop(*loop)) return with_word_calls(stmt, *word, known);
  }
  in_lanes |= loop != nullptr && loop->kind == LoopKind::Vectorized;
  const Stmt selected = map_scopes(stmt, known, [&](const Stmt& child, const Arith& inside) {
    return select_words(child, inside, target, in_lanes);
  });
  const bool may_flip = target.vnni && !in_lanes && loop != nullptr && loop->kind == LoopKind::Serial;
  return may_flip && !selected.same_as(stmt) ? with_mixed_signs(selected, target.vector_bits / bits(kWord))
                                             : selected;
}

}  // namespace

bool is_over_word(const Stmt& stmt) {
  return stmt.as<For>() != nullptr && find_attribute(stmt.as<For>()->annotations, kOverWord) != nullptr;
}

Stmt mark_loops_over_words(const Stmt& body) { return mark_words(body, /*in_lanes=*/false); }

Stmt select_dot_products(const Function& flat, const Target& target) {
  return select_words(flat.root().body, facts_about(flat), target, /*in_lanes=*/false);
}

}  // namespace tirproof::detail::cpu
