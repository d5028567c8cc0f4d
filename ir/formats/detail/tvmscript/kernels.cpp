// After SplitHostDevice a function launches its kernels by T.call_ffi_kernel. A kernel is read anew at each
// such call and takes its place, with its pointers as views of what the host passes. TVM's runtime takes the
// arguments by position: the kernel's parameters, and then a value for each of its `kernel_launch_params`.
// What it takes for granted stands before the kernel, as requirements that are proved.
#include <fmt/format.h>

#include <algorithm>

#include "ir/core/search.h"
#include "ir/formats/detail/tvmscript/function_reader.h"
#include "ir/formats/evaluator/cuda_calls.h"
#include "ir/gpu/launch.h"
#include "ir/gpu/runtime.h"
#include "ir/gpu/scope.h"

namespace tirproof::detail::tvmscript {
namespace {

constexpr std::string_view kDynamicBytes = "tirx.use_dyn_shared_memory";
/// TVM's `kDeviceKernelLaunch`.
constexpr std::int64_t kKernelConvention = 2;
/// On any architecture.
constexpr std::int64_t kMostSharedBytes = std::int64_t{227} * 1024;
/// Any other may change how a kernel is compiled or launched.
constexpr std::string_view kKernelAttributes[] = {"calling_conv", "is_global_func", "kernel_launch_params",
                                                  "noalias", "target"};

void require_of_kernel(bool holds, std::string_view construct) {
  if (!holds) throw Unsupported(std::string(construct));
}

/// In any key or string under the attribute.
bool mentions(const Attribute& attribute, std::string_view word) {
  const auto has_it = [&](const std::string& text) { return text.find(word) != std::string::npos; };
  return (attribute.scalar && has_it(attribute.scalar.name())) ||
         std::ranges::any_of(attribute.keys, has_it) ||
         std::ranges::any_of(attribute.items, [&](const Attribute& item) { return mentions(item, word); });
}

/// Every thread runs all of a kernel, with no barrier of the grid, so it must be one launch.
void require_one_launch(Stmt body) {
  for (const Let* let = body.as<Let>(); let != nullptr && !has_load(let->value); let = body.as<Let>())
    body = Stmt(let->body);
  require_of_kernel(hardware_launch(body) != nullptr, "a kernel with a statement outside its launch");
}

/// One call of a kernel.
class Launch {
public:
  /// `values` are the arguments after the kernel's parameters.
  Launch(std::string_view kernel, std::vector<Expr> values, std::vector<std::string> tags, SourcePos pos)
      : kernel_(kernel), values_(std::move(values)), tags_(std::move(tags)), pos_(std::move(pos)) {}

  /// The runtime gives an axis that is left out one thread, and a kernel no dynamic shared memory.
  Expr value_of(std::string_view tag, const std::vector<std::string>& tags) const {
    const auto found = std::ranges::find(tags, tag);
    return found != tags.end() ? values_[found - tags.begin()] : Expr(tag == kDynamicBytes ? 0 : 1);
  }
  Expr value_of(std::string_view tag) const { return value_of(tag, tags_); }

  /// `otherwise` says what the kernel is launched with if it fails.
  void need(const Expr& condition, const std::string& otherwise) {
    const Stmt stmt =
        make_requirement(condition, fmt::format("{} is launched with {}", kernel_, otherwise), pos_);
    if (!condition.is_int(1) && stated_.insert(otherwise).second) needs.push_back(stmt);
  }

  /// A host that is compiled as CUDA goes by the call's own list.
  void compare_with(const std::vector<std::string>& listed) {
    if (!std::ranges::is_permutation(listed, tags_))
      return need(make_bool(false), "other `launch_params` than its `kernel_launch_params`");
    for (const std::string& tag : tags_) {
      if (const Expr own = value_of(tag), other = value_of(tag, listed); !equal(own, other))
        need(eq(own, other), fmt::format("{} in another place than its `kernel_launch_params` have it", tag));
    }
  }

  // A kernel is compiled for the extents that it declares: it may get fewer blocks, but only those threads.
  // The runtime launches one of an axis whose extent is 0.
  Stmt with_extents(const Stmt& body, const Substitution& arguments) {
    std::set<std::string> declared;
    const Stmt launched = rewrite(body, [&](const Stmt& stmt) {
      if (hardware_launch(stmt) == nullptr) return stmt;
      For loop = *stmt.as<For>();
      for (const Var& var : free_vars(loop.extent))
        require_of_kernel(arguments.contains(var),
                          "a launch whose extent is not computed from its kernel's parameters");
      const Expr given = value_of(loop.thread), own = substitute(loop.extent, arguments);
      const bool is_block = thread_level(loop) == ThreadLevel::Block;
      if (!given.as_int() || given.int_value() < 0)
        need(ge(given, 0), fmt::format("{} along {}, which is negative", to_string(given), loop.thread));
      if (!equal(given, own)) {
        need(is_block ? le(given, own) : eq(given, own),
             fmt::format("{} along {}, but declares {}", to_string(given), loop.thread, to_string(own)));
      }
      declared.insert(loop.thread);
      loop.extent = maximum(is_block ? cast(loop.var.type(), given) : loop.extent, 1);
      return stmt.with(std::move(loop));
    });
    for (const std::string& tag : tags_) {
      if (tag != kDynamicBytes && !declared.contains(tag))
        need(eq(value_of(tag), 1), fmt::format("{} along {}, which it lacks", to_string(value_of(tag)), tag));
    }
    visit(launched, [&](const Stmt& stmt) {
      const auto* loop = stmt.as<For>();
      require_of_kernel(loop == nullptr || !is_hardware(*loop) || declared.contains(loop->thread),
                        "a kernel that binds an axis that it does not launch");
    });
    return launched;
  }

  /// A `shared.dyn` buffer has the bytes that the host asks for, whatever its shape.
  Stmt with_dynamic_bytes(const Stmt& body, Views& views) {
    const Expr given = value_of(kDynamicBytes);
    need(ge(given, 0), "a negative number of bytes of shared memory");
    require_of_kernel(given.as_int() <= kMostSharedBytes,
                      "a launch with more shared memory than a block can have");
    int found = 0;
    return rewrite(body, [&](const Stmt& stmt) {
      const auto* allocate = stmt.as<Allocate>();
      if (allocate == nullptr || scope_of(allocate->buffer) != StorageScope::SharedDynamic) return stmt;
      require_of_kernel(++found == 1, "a kernel with several `shared.dyn` allocations, which would overlap,");
      const Buffer& declared = allocate->buffer;
      if (given.as_int() && (element_count(declared) * bytes(declared->type)).as_int() == given.as_int())
        return stmt;
      BufferNode actual = *declared;
      actual.type = Type::UInt8;
      actual.shape = {maximum(given, 0)};
      const Buffer storage = make_buffer(std::move(actual));
      views.add(declared, storage);
      return stmt.with(Allocate{storage, allocate->body});
    });
  }

  std::vector<Stmt> needs;

private:
  std::string_view kernel_;
  std::vector<Expr> values_;
  std::vector<std::string> tags_;
  SourcePos pos_;
  std::set<std::string> stated_;
};

std::vector<std::string> launch_parameters(const Attributes& attributes) {
  std::vector<std::string> tags;
  const Attribute* list = find_attribute(attributes, "kernel_launch_params");
  require_of_kernel(list != nullptr && list->kind == Attribute::Kind::List,
                    "a kernel with no `kernel_launch_params`");
  for (const Attribute& item : list->items) {
    const std::string tag = item.scalar && item.scalar.op() == Op::String ? item.scalar.name() : "";
    const ThreadLevel level = parse_thread_axis(tag).level;
    require_of_kernel(
        std::ranges::count(tags, tag) == 0 && (level == ThreadLevel::Block || level == ThreadLevel::Thread ||
                                               (tag == kDynamicBytes && &item == &list->items.back())),
        fmt::format("the launch parameter `{}`", tag));
    tags.push_back(tag);
  }
  return tags;
}

/// The runtime converts a number only to another width.
bool can_pass(const Expr& argument, Type parameter) {
  return (argument.op() == Op::Data) == (parameter == Type::Handle) &&
         is_float(argument.type()) == is_float(parameter);
}

void note_users(const Stmt& stmt, bool in_kernel, std::set<Buffer>& by_host, std::set<Buffer>& by_kernels) {
  for (const BufferAccess& access : own_accesses(stmt)) {
    if (in_kernel || access.kind != BufferAccess::Kind::Pointer)
      (in_kernel ? by_kernels : by_host).insert(access.buffer);
  }
  for (const Stmt& child : children(stmt))
    note_users(child, in_kernel || hardware_launch(stmt) != nullptr, by_host, by_kernels);
}

}  // namespace

void require_separate_memories(const Stmt& host) {
  std::set<Buffer> by_host, by_kernels;
  note_users(host, false, by_host, by_kernels);
  require_of_kernel(
      std::ranges::none_of(by_host, [&](const Buffer& buffer) { return by_kernels.contains(buffer); }),
      "a host that loads or stores the device memory of its kernels");
}

const Node& FunctionReader::kernel_named(const std::string& name) const {
  const Node* found = nullptr;
  if (around_->node != nullptr && around_->node->is(Kind::Class)) {
    for (const Node& member : around_->node->body()) {
      require_of_kernel(member.is(Kind::Def) || member.is(Kind::Expression),
                        "a launch in a module that has more than functions");
      if (member.is(Kind::Def, name)) found = &member;
    }
  }
  require_of_kernel(found != nullptr && is_program(*found),
                    fmt::format("a launch of {}, which its module lacks,", name));
  return *found;
}

Stmt FunctionReader::call_kernel(Call call) {
  require_of_kernel(call_ == nullptr && bound_loops_.empty(), "a launch of a kernel inside another");
  call.take("ret_ty");
  if (call.args.empty()) throw InputError("T.call_ffi_kernel takes the name of a kernel first");
  const Node& definition = kernel_named(to_text(call.args[0]));
  evaluator_.spend(definition.source.size() / 64);
  const Evaluator::Frame module(evaluator_, around_->parent, around_->node);
  FunctionReader kernel(evaluator_, definition, dialect_);
  kernel.host_ = this;
  kernel.call_ = &call;
  kernel.views_ = views_;
  const Stmt body = kernel.read().body;
  kernels_.insert(&definition);
  return body;
}

Function FunctionReader::read_kernel() {
  const Evaluator::Frame frame(evaluator_);
  settle_outer_names();
  declare_sizes();
  read_parameters();
  const SourcePos pos = tree_.pos(*call_->node);
  const Attributes attributes = read_attributes_alone();
  const std::vector<std::string> tags = launch_parameters(attributes);
  const std::vector<Param>& params = function_.params;
  std::vector<Expr> args;
  for (const Value& arg : std::span(call_->args).subspan(1))
    args.push_back(arg.is(Is::Buffer) ? make_field(Op::Data, arg.buffer) : to_expr(arg));
  const auto extents = args.begin() + std::min(std::ssize(params), std::ssize(args));
  require_of_kernel(std::none_of(extents, args.end(), has_load), "a launch whose extent is loaded");
  Launch launch(definition_.text, {extents, args.end()}, tags, pos);

  require_of_kernel(
      std::ranges::all_of(params, [](const Param& param) { return !param.buffer; }) &&
          !python::any_node(definition_.body(),
                            [](const Node& node) { return node.is(Kind::Attribute, "match_buffer"); }),
      "a kernel that takes buffers, and not pointers,");
  const std::size_t count = params.size() + tags.size();
  launch.need(make_bool(args.size() == count), fmt::format("{} arguments, but takes {}", args.size(), count));
  for (std::size_t i = 0; i < args.size() && launch.needs.empty(); ++i) {
    const bool is_param = i < params.size();
    launch.need(
        make_bool(can_pass(args[i], is_param ? params[i].type() : Type::Int64)),
        fmt::format("{} for {}", to_string(args[i]), is_param ? params[i].name() : tags[i - params.size()]));
  }
  if (!launch.needs.empty()) return {.body = launch.needs[0]};
  Call options = *call_;
  if (const Value listed = options.take("launch_params")) {
    std::vector<std::string> own;
    for (const Value& tag : listed.as_list()) own.push_back(to_text(tag));
    launch.compare_with(own);
  }
  if (!options.keywords.empty())
    throw Unsupported(fmt::format("`{}=` in a launch", options.keywords[0].first));

  Suite outer;
  Substitution arguments;
  std::multiset<Buffer> passed;
  for (std::size_t i = 0; i < params.size(); ++i) {
    if (args[i].op() == Op::Data) {
      require_of_kernel(scope_of(args[i].buffer()) == StorageScope::Global,
                        "a kernel's pointer to memory that is not global");
      passed.insert(views_.storage_of(args[i].buffer()));
      evaluator_.bind(params[i].name(), Value::of(args[i]));
    } else {
      arguments[params[i].scalar] = cast(params[i].type(), args[i]);
      outer.add(Stmt(Let{params[i].scalar, arguments[params[i].scalar]}, pos));
    }
  }
  const Attribute* target = find_attribute(attributes, "target");
  require_of_kernel(target == nullptr || !mentions(*target, "fast"),
                    "a kernel that is compiled with fast maths");
  require_of_kernel(!is_for_cpu(attributes),
                    "a kernel whose target is a CPU, for which TVM cannot compile it,");
  if (is_for_cuda(attributes) == true) link_with_cuda(evaluator_);

  Suite suite;
  root_.suite = &suite;
  statements(definition_.body(), suite);
  for (const auto& [key, value] : function_.attributes)
    require_of_kernel(std::ranges::count(kKernelAttributes, key) > 0,
                      fmt::format("a kernel with the attribute `{}`", key));
  const Attribute* convention = find_attribute(attributes, "calling_conv");
  require_of_kernel(convention != nullptr && convention->scalar.is_int(kKernelConvention) &&
                        root_.block.allocations.empty(),
                    fmt::format("a launch of {}, which is no kernel,", definition_.text));
  Stmt body = with_collectives_expanded(suite.finish());
  require_one_launch(body);
  // Before the host's expressions come in, which a kernel cannot use.
  check_variables(body);
  for (const Buffer& written : written_buffers(body)) {
    require_of_kernel(
        find_attribute(attributes, "noalias") == nullptr || passed.count(views_.storage_of(written)) < 2,
        fmt::format("a `noalias` kernel that gets two pointers to {}, and stores to it,", written->name));
  }
  body = launch.with_dynamic_bytes(launch.with_extents(body, arguments), views_);
  outer.add(is_for_cpu(host_->function_.attributes) ? as_called_kernel(body) : body);
  host_->views_ = views_;
  host_->defined_.insert(defined_.begin(), defined_.end());
  return {.body = make_sequence({make_sequence(launch.needs), outer.finish()})};
}

}  // namespace tirproof::detail::tvmscript
