// From prepared loops to LLVM IR. Every function that it defines returns a Status.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "backends/llvm/detail/builder.h"
#include "backends/llvm/target.h"
#include "backends/lower/checks.h"
#include "ir/arith/arith.h"

namespace tirproof::detail::cpu {

/// Failure `i` of Requirements::failures is kFirstFailure + i.
enum Status : int { kSuccess = 0, kOutOfMemory = 1, kFirstFailure = 2 };

/// What emitted code asks of its surroundings, and how it can fail.
struct Requirements {
  struct Extern {
    std::string text;
    SourcePos pos;
  };

  struct Failure {
    /// An assertion is the program's own `assert` or `T.assume`.
    enum class Kind : std::uint8_t { Assertion, Assumption, Bounds };

    Kind kind;
    std::string text;
    SourcePos pos;
  };

  std::vector<Failure> failures;
  /// The functions that `call_extern` names.
  std::vector<Extern> externs;
  bool threads = false;
};

class Emitter {
public:
  struct Settings {
    bool contract = true;
    /// Whether constant strides that a parameter declares are its layout; otherwise all are dense.
    bool declared_strides = false;
  };

  Emitter(Builder& builder, const Target& target, const Function& function, Settings settings);

  /// The function as prepared loops. One that will rarely run need only be quick to compile.
  using Lowering = std::function<Function(lower::IndexChecks checks, bool rare)>;

  /// An internal function of a Runner (c_header.h) and `params_and_sizes`. It tests its arguments, and then
  /// calls the kernel, or where index arithmetic might overflow, a copy that checks every index.
  Value emit_function(const Safety& safety, const Lowering& lower);
  const std::vector<Buffer>& written() const { return written_; }
  const Requirements& requirements() const { return requirements_; }

private:
  /// What belongs to the LLVM function being written.
  struct Frame {
    ExprMap<Value> values;
    std::unordered_map<const BufferNode*, Value> addresses;
    Value runner = nullptr;
    /// Where an early return goes to free the heap blocks, innermost first, with its status in `status_slot`.
    LLVMBasicBlockRef unwind = nullptr;
    Value status_slot = nullptr;
    int loop_depth = 0;
    std::int64_t stack_bytes = 0;
  };

  /// The vectorized loop being written, if any.
  struct Lanes {
    Var var;
    unsigned count = 0;
    /// Null if all run.
    Value mask = nullptr;
    bool some_run = true;
  };

  /// Lane `l` is at `base + steps[l] + computed[l]`, in elements. Either part may be absent.
  struct Address {
    Value base = nullptr;
    std::vector<std::int64_t> steps;
    Value computed = nullptr;
    /// If set, each lane is element `column` of a run of `bit_ceil(lanes)` elements that lies in the buffer,
    /// and only a constant tells this address from those of the run's other elements.
    std::optional<std::int64_t> column;

    bool uniform() const { return steps.empty() && computed == nullptr; }
  };

  // emit_checks.cpp
  Value status_of(Requirements::Failure::Kind kind, const std::string& text, const SourcePos& pos);
  Value status_of(const Assume& assume, const SourcePos& pos);
  void require_no_overlap();
  Value emit_checked_index(const Expr& call);
  Value emit_sort(const Expr& call);

  // emit_statements.cpp
  Value define_kernel(const char* name, bool noalias,
                      const std::function<void(const std::vector<Value>&)>& body);
  /// `body` may start by declaring flat views.
  void emit_with_views(const Stmt& body);
  Buffer storage_of(const Buffer& buffer) const {
    return storages_.contains(buffer) ? storages_.at(buffer) : buffer;
  }
  void emit_sequence(const Sequence& sequence);
  void emit(const Stmt& stmt);
  void emit_loop(const For& loop);
  void emit_iterations(const For& loop, Value begin, Value end);
  void emit_parallel(const For& loop);
  void emit_if(const If& branch);
  void emit_allocate(const Allocate& allocate);
  void leave(Value status);
  void return_unless(Value condition, Value status);
  /// The variables and buffers that `body` mentions and that have a value here, and those values.
  std::tuple<std::vector<Var>, std::vector<Buffer>, std::vector<Value>> captured_by(const Stmt& body);
  Value outline(const std::string& name, const std::vector<Var>& vars, const std::vector<Buffer>& buffers,
                const std::function<void()>& body);

  // emit_expressions.cpp
  Value emit(const Expr& expr);
  Value emit_operation(const Expr& expr);
  Value emit_contracted(const Expr& sum);
  Value emit_if_then_else(const Expr& choice);
  Value emit_call(const Expr& call);
  Value emit_extern_call(const Expr& call);
  /// An integer that does not wrap, as an int64.
  Value emit_index(const Expr& index);
  Value masked_by(Value condition);

  // emit_memory.cpp
  Expr element_offset(const Buffer& buffer, const std::vector<Expr>& indices) const;
  /// Each lane takes `unit` elements as one.
  Address address_of(const Buffer& buffer, const std::vector<Expr>& indices, int unit = 1);
  std::optional<std::int64_t> column_in_square(const Buffer& buffer, const LinearForm& offset,
                                               int unit) const;
  Value lane_addresses(LlvmType element, const Address& address);
  Value lane_address(LlvmType element, const Address& address, unsigned lane);
  Value emit_load(const Expr& load);
  Value load_lanes(const Buffer& buffer, const Address& address);
  Value load_column(const Buffer& buffer, const Address& address, int unit = 1);
  Value emit_prefetch(const Expr& call);
  void emit_store(const Store& store);

  // emit_dot_products.cpp
  /// Null unless it is one of the calls of dot_products.h.
  Value emit_word_call(const Expr& call);
  Value load_words(const Expr& first);
  Value store_words(const Expr& first, Value words);

  // streaming.cpp
  void store_vector(const Buffer& buffer, Value value, Value address);
  void finish_streams();

  Builder& b_;
  const Target& target_;
  const Function& function_;
  const Settings settings_;
  Arith known_;
  /// By flat view.
  std::unordered_map<Buffer, Buffer> storages_;
  std::vector<Buffer> written_;
  std::vector<Buffer> streamed_;
  Requirements requirements_;
  std::map<std::tuple<Requirements::Failure::Kind, std::string, int, int>, std::size_t> statuses_;
  Frame frame_;
  Lanes lanes_;
  SourcePos pos_;
};

/// The symbolic sizes that are not scalar parameters too.
std::vector<Var> implicit_sizes(const Function& function);
/// What a kernel takes after its runner: the parameters, and then the implicit sizes.
std::vector<Param> params_and_sizes(const Function& function);
/// The results that may be too large for the caches, and that a fused graph stores in long rows, or a block
/// annotated `stream` stores.
std::vector<Buffer> streamed_results(const Function& function);

}  // namespace tirproof::detail::cpu
