#include "backends/cuda/detail/kernel_printer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "backends/cuda/detail/bit_fields.h"
#include "backends/cuda/detail/expression_printer.h"
#include "backends/cuda/detail/names.h"
#include "ir/gpu/intrinsics.h"
#include "support/error.h"

namespace tirproof::detail::cuda {
namespace {

std::string_view vector_type(Type element, std::int64_t count) {
  if (element == Type::Float32) return count == 4 ? "float4" : "float2";
  const std::int64_t size = count * bytes(element);
  return size == 16 ? "uint4" : size == 8 ? "uint2" : size == 4 ? "unsigned" : "unsigned short";
}

/// Fusing and splitting make names of a hundred letters. The first and the last part say enough.
std::string shortened(const std::string& name) {
  constexpr std::size_t kLongest = 24;
  const std::size_t first = name.find('_'), last = name.rfind('_');
  return name.size() <= kLongest || first == last ? name : name.substr(0, first) + name.substr(last);
}

/// How many elements of a factor one of its 32-bit registers holds.
std::int64_t elements_in_word(const Buffer& buffer) { return 4 / bytes(buffer->type); }

class KernelPrinter {
public:
  explicit KernelPrinter(const KernelCode& code) : code_(code) {}

  std::string print(const CudaKernel& kernel, const std::vector<Param>& params,
                    const std::vector<SharedArray>& shared, const std::vector<Expr>& required) {
    std::vector<std::string> declarations;
    for (const Param& param : params) {
      const std::string_view type = type_name(param.type());
      declarations.push_back(param.buffer ? fmt::format("\n    {}{}* __restrict__ {}",
                                                        is_written(param.buffer) ? "" : "const ", type,
                                                        declare(param.buffer))
                                          : fmt::format("\n    {} {}", type, declare(param.scalar)));
    }
    std::vector<std::string> grid;
    for (const Expr& extent : kernel.grid) grid.push_back(comment_text(extent));
    const Expr& dynamic = kernel.dynamic_shared_bytes;
    line("// Grid ({}), block ({}){}.", fmt::join(grid, ", "), fmt::join(kernel.block, ", "),
         dynamic.is_int(0) ? "" : fmt::format(", {} bytes of dynamic shared memory", comment_text(dynamic)));
    line("extern \"C\" __global__ void __launch_bounds__({}) {}({}) {{",
         kernel.block[0] * kernel.block[1] * kernel.block[2], kernel.name, fmt::join(declarations, ","));
    ++depth_;
    print_shared(shared);
    for (std::size_t i = 0; i < code_.axes.size(); ++i) {
      const Var& axis = code_.axes[i].var;
      if (any_expr(code_.body, [&](const Expr& node) { return node.same_as(axis); }))
        line("const int {} = {};", declare(axis), thread_tag(kThreadAxes[i]));
    }
    for (const Expr& condition : required) line("if (!({})) __trap();", text_of(condition));
    print(convert_bit_fields(code_.body));
    --depth_;
    line("}}");
    return std::move(text_);
  }

private:
  bool is_written(const Buffer& buffer) const {
    return writes(code_.body, buffer) || any_expr(code_.body, [&](const Expr& node) {
             return is_call(node, kStoreFragment) && intrinsic_target(node) == buffer;
           });
  }

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_ += std::string(2 * depth_, ' ') + fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  const std::string& declare(const void* thing, std::string_view name) {
    return identifiers_[thing] = scope_.emplace_back(names_.take(name));
  }
  const std::string& declare(const Buffer& buffer) { return declare(buffer.get(), buffer->name); }
  const std::string& declare(const Var& var) { return declare(var.node(), shortened(var.name())); }

  std::string text_of(const Expr& expr) const {
    return print_expression(expr, [&](const Expr& node) {
      const auto found = identifiers_.find(node.op() == Op::Var ? static_cast<const void*>(node.node())
                                                                : node.buffer().get());
      if (found != identifiers_.end()) return found->second;
      throw Unsupported(fmt::format("{} has no value where the kernel needs it", to_string(node)));
    });
  }

  static std::string comment_text(const Expr& extent) {
    return to_string(rewrite(extent, [](const Expr& node) {
      return node.op() == Op::Var ? make_var(identifier_for(node.name()), node.type()) : node;
    }));
  }

  void print_shared(const std::vector<SharedArray>& arrays) {
    for (const auto& [buffer, offset] : arrays) {
      const std::string_view type = type_name(buffer->type);
      if (!offset) {
        line("__shared__ __align__({}) {} {}[{}];", kSharedAlignment, type, declare(buffer),
             length_of(buffer));
        continue;
      }
      if (offset.is_int(0))
        line("extern __shared__ __align__({}) unsigned char dynamic_shared[];", kSharedAlignment);
      line("{0}* const {1} = ({0}*)(dynamic_shared + {2});", type, declare(buffer),
           text_of(offset.as_int() ? Expr(offset.int_value()) : offset));
    }
  }

  static std::int64_t length_of(const Buffer& buffer) {
    return std::max<std::int64_t>(buffer->shape[0].int_value(), 1);
  }

  void print_nested(const Stmt& body, std::size_t outer_scope) {
    ++depth_;
    print(body);
    --depth_;
    for (; scope_.size() > outer_scope; scope_.pop_back()) names_.release(scope_.back());
  }

  void print(const Stmt& stmt) {
    try {
      print_own(stmt);
    } catch (const Unsupported& error) {
      throw Unsupported(error.cause(), error.pos() ? error.pos() : stmt.pos());
    }
  }

  void print_own(const Stmt& stmt) {
    const std::size_t scope = scope_.size();
    if (const auto copy = VectorCopy::of(stmt)) {
      line("*({0}*)&{1} = *(const {0}*)&{2};", vector_type(copy->to.type(), copy->lanes), text_of(copy->to),
           text_of(copy->from));
    } else if (const auto* store = stmt.as<Store>()) {
      line("{} = {};", target_of(*store), text_of(store->value));
    } else if (const auto* call = stmt.as<Evaluate>()) {
      print_call(call->value);
    } else if (const auto* loop = stmt.as<For>()) {
      if (loop->kind == LoopKind::Unrolled) line("#pragma unroll");
      const std::string& counter = declare(loop->var);
      line("for ({0} {1} = 0; {2}; ++{1}) {{", type_name(loop->var.type()), counter,
           text_of(make_binary(Op::Lt, loop->var, loop->extent)));
      print_nested(loop->body, scope);
      line("}}");
    } else if (const auto* branch = stmt.as<If>()) {
      line("if ({}) {{", text_of(branch->condition));
      print_nested(branch->then_body, scope);
      if (branch->else_body) {
        line("}} else {{");
        print_nested(branch->else_body, scope);
      }
      line("}}");
    } else if (const auto* let = stmt.as<Let>()) {
      const std::string value = text_of(cast(let->var.type(), let->value));
      line("const {} {} = {};", type_name(let->var.type()), declare(let->var), value);
      print(let->body);
    } else {
      if (const auto* allocate = stmt.as<Allocate>()) print_array(allocate->buffer, allocate->body);
      for (const Stmt& child : children(stmt)) print(child);
    }
  }

  std::string target_of(const Store& store) const {
    if (std::ranges::count(in_words_, store.buffer) == 0)
      return text_of(make_load(store.buffer, store.indices));
    return fmt::format("(({}*){})[{}]", type_name(store.buffer->type), identifiers_.at(store.buffer.get()),
                       text_of(store.indices[0]));
  }

  void print_array(const Buffer& buffer, const Stmt& body) {
    if (owner_of(buffer) == Owner::Block) return;
    if (owner_of(buffer) == Owner::Warp) return print_fragments(buffer, body);
    const auto is_factor = [&](const Expr& node) {
      if (is_call(node, kLoadRegisters)) return node.arg(4).buffer() == buffer;
      return is_call(node, kMultiplyRegisters) &&
             (node.arg(6).buffer() == buffer || node.arg(8).buffer() == buffer);
    };
    if (any_expr(body, is_factor)) {
      in_words_.push_back(buffer);
      return line("unsigned {}[{}];", declare(buffer), length_of(buffer) / elements_in_word(buffer));
    }
    const bool is_copied =
        any_stmt(body, [&](const Stmt& stmt) { return VectorCopy::of(stmt) && mentions(stmt, buffer); });
    line("{}{} {}[{}];", is_copied ? "__align__(16) " : "", type_name(buffer->type), declare(buffer),
         length_of(buffer));
  }

  void print_fragments(const Buffer& buffer, const Stmt& body) {
    Expr sized;
    visit(body, [&](const Stmt& stmt) {
      if (stmt.as<Evaluate>() == nullptr || is_call(stmt, kMultiplyMatrices) || !mentions(stmt, buffer))
        return;
      if (!sized || is_call(stmt, kLoadMatrix)) sized = stmt.as<Evaluate>()->value;
    });
    const bool is_a = scope_of(buffer) == StorageScope::MatrixA,
               is_b = scope_of(buffer) == StorageScope::MatrixB;
    const std::int64_t m = sized.arg(1).int_value(), n = sized.arg(2).int_value();
    const std::string layout = is_call(sized, kLoadMatrix) ? sized.arg(7).name() : "row_major";
    line("wmma::fragment<wmma::{}, {}, {}, {}, {}{}> {}[{}];",
         is_a   ? "matrix_a"
         : is_b ? "matrix_b"
                : "accumulator",
         m, n, kFragmentDepth, type_name(buffer->type), is_a || is_b ? ", wmma::" + layout : "",
         declare(buffer), length_of(buffer) / ((is_b ? kFragmentDepth : m) * (is_a ? kFragmentDepth : n)));
  }

  std::string element(const Expr& pointer, const Expr& offset) const {
    return text_of(make_load(pointer.buffer(), {offset}));
  }

  void print_call(const Expr& call) {
    const auto at = [&](std::size_t i) { return element(call.arg(i), call.arg(i + 1)); };
    const auto word_at = [&](std::size_t i) {
      return element(call.arg(i), call.arg(i + 1) / elements_in_word(call.arg(i).buffer()));
    };
    if (is_call(call, kBarrier)) return line("__syncthreads();");
    if (is_call(call, kCommit)) return line("ptx::cp_async_commit();");
    if (is_call(call, kWait)) return line("ptx::cp_async_wait<{}>();", call.arg(0).int_value());
    if (is_call(call, kCopyAsync))
      return line("ptx::cp_async<{}>(&{}, &{});", call.arg(5).int_value(), at(1), at(3));
    if (is_call(call, kLoadRegisters)) {
      return line("ptx::ldmatrix<{}, {}>(&{}, &{});", call.arg(2).int_value(), call.arg(1).is_int(1),
                  word_at(4), at(6));
    }
    if (is_call(call, kMultiplyRegisters)) {
      return line("ptx::mma<{0}>(&{1}, &{2}, &{3}, &{1});", type_name(call.arg(6).buffer()->type), at(10),
                  word_at(6), word_at(8));
    }
    if (is_call(call, kMultiplyMatrices))
      return line("wmma::mma_sync({}, {}, {}, {});", at(0), at(2), at(4), at(6));
    const std::string fragment = element(call.arg(0), call.arg(4));
    if (is_call(call, kFillFragment))
      return line("wmma::fill_fragment({}, {});", fragment, text_of(call.arg(5)));
    const std::string matrix = element(call.arg(5).arg(1), call.arg(5).arg(2));
    const std::string pitch = text_of(call.arg(6).as_int() ? Expr(call.arg(6).int_value()) : call.arg(6));
    const std::string layout = scope_of(call.arg(0).buffer()) == StorageScope::Accumulator
                                   ? ", wmma::mem_" + call.arg(7).name()
                                   : "";
    if (is_call(call, kStoreFragment))
      return line("wmma::store_matrix_sync(&{}, {}, {}{});", matrix, fragment, pitch, layout);
    line("wmma::load_matrix_sync({}, &{}, {}{});", fragment, matrix, pitch, layout);
  }

  const KernelCode& code_;
  std::string text_;
  std::size_t depth_ = 0;
  Names names_;
  /// Those taken from `names_`, outermost first.
  std::vector<std::string> scope_;
  std::unordered_map<const void*, std::string> identifiers_;
  /// The factors of mma.sync, which are declared as the registers that it takes.
  std::vector<Buffer> in_words_;
};

}  // namespace

std::string print_kernel(const CudaKernel& kernel, const KernelCode& code, const std::vector<Param>& params,
                         const std::vector<SharedArray>& shared, const std::vector<Expr>& required) {
  return KernelPrinter(code).print(kernel, params, shared, required);
}

}  // namespace tirproof::detail::cuda
