#include "harness/bench/detail/product.h"

#include <algorithm>
#include <bit>

#include "harness/measure/work.h"

namespace tirproof::detail::bench {
namespace {

struct CublasTypes {
  Type operands, result;
  /// As `cudaDataType` and `cublasComputeType_t` number them, so that no toolkit is needed to build.
  int operand_code, result_code, compute_code;
};

// Float32 operands are not rounded for the tensor cores.
constexpr CublasTypes kCublasTypes[] = {
    {Type::Float32, Type::Float32, 0, 0, 68},     {Type::Float16, Type::Float32, 2, 0, 68},
    {Type::Float16, Type::Float16, 2, 2, 68},     {Type::BFloat16, Type::Float32, 14, 0, 68},
    {Type::BFloat16, Type::BFloat16, 14, 14, 68}, {Type::Int8, Type::Int32, 3, 10, 72}};

Expr without_widening(const Expr& expr) {
  return expr.op() == Op::Cast && bits(expr.type()) > bits(expr.arg(0).type()) ? expr.arg(0) : expr;
}

bool is_zero(const Expr& expr) {
  return expr.is_int(0) || (expr.op() == Op::Float && expr.float_value() == 0);
}

/// The update `C[...] = C[...] + x * y` of a nest that holds one block, which starts C at zero.
const Store* sum_of_products(Stmt nest) {
  while (const auto* loop = nest.as<For>()) nest = loop->body;
  const auto* block = nest.as<Block>();
  if (block == nullptr || !block->init || (block->predicate && !block->predicate.is_int(1))) return nullptr;
  const Store *init = block->init.as<Store>(), *update = block->body.as<Store>();
  const bool matches = init != nullptr && update != nullptr && is_zero(init->value) &&
                       update->value.op() == Op::Add && update->value.arg(1).op() == Op::Mul &&
                       equal(update->value.arg(0), make_load(update->buffer, update->indices));
  return matches ? update : nullptr;
}

std::optional<MatrixProduct> product_in(const Stmt& nest, const Function& program, const Sizes& sizes) {
  const Store* update = sum_of_products(nest);
  if (update == nullptr) return std::nullopt;
  const Expr a = without_widening(update->value.arg(1).arg(0)),
             b = without_widening(update->value.arg(1).arg(1));
  const Buffer& c = update->buffer;
  const auto is_operand = [&](const Expr& load) {
    return load.op() == Op::Load && load.type() == a.type() && load.args().size() == c->rank() &&
           load.buffer() != c && std::ranges::count(program.params, load.buffer(), &Param::buffer) != 0;
  };
  const auto* types = std::ranges::find_if(kCublasTypes, [&](const CublasTypes& row) {
    return row.operands == a.type() && row.result == c->type;
  });
  if (c->rank() < 2 || !is_operand(a) || !is_operand(b) || a.buffer() == b.buffer() ||
      types == std::end(kCublasTypes))
    return std::nullopt;

  const std::size_t row = c->rank() - 2, column = row + 1;
  const auto is_at = [&](const Expr& load, const Expr& first, const Expr& second) {
    std::vector<Expr> indices = update->indices;
    indices[row] = first;
    indices[column] = second;
    return equal(load.args(), indices);
  };
  const Expr &i = update->indices[row], &j = update->indices[column], &k = a.arg(column);
  const bool transposes_b = !is_at(b, k, j);
  const auto is_var = [](const Expr& index) { return index.op() == Op::Var; };
  if (!is_at(a, i, k) || (transposes_b && !is_at(b, j, k)) || !is_var(k) ||
      !std::ranges::all_of(update->indices, is_var))
    return std::nullopt;

  const Shape shape = shape_at(c, sizes);
  const std::int64_t m = shape[row], n = shape[column], depth = shape_at(a.buffer(), sizes)[column];
  const auto has_shape = [&](const Expr& load, std::int64_t rows, std::int64_t columns) {
    Shape wanted = shape;
    wanted[row] = rows;
    wanted[column] = columns;
    return shape_at(load.buffer(), sizes) == wanted;
  };
  double batch = 1;
  for (std::size_t d = 0; d < row; ++d) batch *= static_cast<double>(shape[d]);
  const Function alone{.name = program.name,
                       .params = {{a.buffer()}, {b.buffer()}, {c}},
                       .sizes = program.sizes,
                       .body = Stmt(Block{.name = "root", .body = nest})};
  const double operations = 2 * batch * static_cast<double>(m * n) * static_cast<double>(depth);
  if (!has_shape(a, m, depth) || !(transposes_b ? has_shape(b, n, depth) : has_shape(b, depth, n)) ||
      work_of(alone, sizes).operations != operations || 3 * operations <= work_of(program, sizes).operations)
    return std::nullopt;
  return MatrixProduct{alone,
                       {types->operand_code, types->result_code, types->compute_code,
                        is_float(c->type) ? std::bit_cast<std::uint32_t>(1.0F) : 1, static_cast<int>(batch),
                        static_cast<int>(m), static_cast<int>(n), static_cast<int>(depth), transposes_b}};
}

}  // namespace

std::optional<MatrixProduct> find_product(const Function& program, const Sizes& sizes) {
  const Stmt& body = program.root().body;
  const auto* sequence = body.as<Sequence>();
  for (const Stmt& nest : sequence != nullptr ? sequence->items : std::vector{body}) {
    if (auto product = product_in(nest, program, sizes)) return product;
  }
  return std::nullopt;
}

}  // namespace tirproof::detail::bench
