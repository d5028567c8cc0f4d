// oneDNN's primitives. Where it has several for an operator, or several layouts, each is offered.
#include <dlfcn.h>

#include <oneapi/dnnl/dnnl.hpp>

#include "harness/bench/modules/module.h"
#include "support/huge_pages.h"

namespace tirproof::detail::bench {
namespace {

using dnnl::algorithm;
using dnnl::memory;
using Kind = Operator::Kind;
using Tag = memory::format_tag;
constexpr auto kInference = dnnl::prop_kind::forward_inference;

memory::data_type type_of(const Operand& operand) {
  switch (operand.type) {
  case Type::Float32: return memory::data_type::f32;
  case Type::Float16: return memory::data_type::f16;
  case Type::BFloat16: return memory::data_type::bf16;
  case Type::Int8: return memory::data_type::s8;
  case Type::UInt8: return memory::data_type::u8;
  case Type::Int32: return memory::data_type::s32;
  default: throw dnnl::error(dnnl_unimplemented, "no such type");
  }
}

/// Primitives that run one after another.
class Pipeline {
public:
  using Arguments = std::unordered_map<int, memory>;

  explicit Pipeline(const Problem& problem) : constant_weights_(problem.constant_weights) {}

  const dnnl::engine& engine() const { return engine_; }
  const std::string& routine() const { return routine_; }

  memory view(const Operand& operand, const memory::dims& shape, Tag layout) const {
    return {{shape, type_of(operand), layout}, engine_, operand.data};
  }

  /// With these a primitive allocates nothing when it runs.
  static dnnl::primitive_attr attributes(const dnnl::post_ops& epilogue = {}) {
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    attributes.set_post_ops(epilogue);
    return attributes;
  }

  /// Weights that are not in the layout that `chosen` wants are reordered: now if they are constant, and
  /// otherwise in each run.
  void add(const char* name, const dnnl::primitive_desc_base& chosen, Arguments arguments) {
    if (routine_.empty()) routine_ = std::string(name) + " (" + chosen.impl_info_str() + ")";
    const auto weights = arguments.find(DNNL_ARG_WEIGHTS);
    if (weights != arguments.end() && weights->second.get_desc() != chosen.weights_desc(0)) {
      memory packed(chosen.weights_desc(0), engine_);
      // As our own arrays do.
      ask_for_huge_pages(packed.get_data_handle(), packed.get_desc().get_size());
      const dnnl::reorder reorder(weights->second, packed);
      if (constant_weights_) {
        reorder.execute(stream_, weights->second, packed);
        stream_.wait();
      } else {
        steps_.emplace_back(reorder, Arguments{{DNNL_ARG_FROM, weights->second}, {DNNL_ARG_TO, packed}});
      }
      weights->second = packed;
    }
    memory& scratchpad = scratchpads_[chosen.scratchpad_desc().get_size()];
    if (!scratchpad) scratchpad = memory(chosen.scratchpad_desc(), engine_);
    arguments[DNNL_ARG_SCRATCHPAD] = scratchpad;
    steps_.emplace_back(dnnl::primitive(chosen.get()), std::move(arguments));
  }

  void run() {
    for (const auto& [primitive, arguments] : steps_) primitive.execute(stream_, arguments);
    stream_.wait();
  }

private:
  bool constant_weights_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream_{engine_};
  std::string routine_;
  /// By size.
  std::unordered_map<std::size_t, memory> scratchpads_;
  std::vector<std::pair<dnnl::primitive, Arguments>> steps_;
};

/// The layout of the weights: as they are given, or the one that the primitive likes best.
enum class Weights : std::uint8_t { Given, Preferred };

memory::desc described(const memory& weights, Weights layout) {
  const memory::desc given = weights.get_desc();
  return layout == Weights::Given ? given : memory::desc(given.get_dims(), given.get_data_type(), Tag::any);
}

Pipeline::Arguments weighted(const memory& source, const memory& weights, const memory& result) {
  return {{DNNL_ARG_SRC, source}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_DST, result}};
}

/// Its reference loops take seconds over a product, and so are no rival.
const dnnl::primitive_desc& optimised(const dnnl::primitive_desc& chosen) {
  if (std::string_view(chosen.impl_info_str()).starts_with("ref"))
    throw dnnl::error(dnnl_unimplemented, "only a reference");
  return chosen;
}

dnnl::post_ops epilogue_of(const Problem& p) {
  dnnl::post_ops epilogue;
  if (p.op.relu) epilogue.append_eltwise(algorithm::eltwise_relu, 0, 0);
  return epilogue;
}

/// `count` of the operand's matrices, from number `first` on.
memory matrices(const Pipeline& line, Operand operand, bool transposed, memory::dim first,
                memory::dim count) {
  memory::dims shape{operand.extent(-2), operand.extent(-1)};
  operand.data = static_cast<char*>(operand.data) +
                 first * shape[0] * shape[1] * memory::data_type_size(type_of(operand));
  if (transposed) std::swap(shape[0], shape[1]);
  if (count == 1) return line.view(operand, shape, transposed ? Tag::ba : Tag::ab);
  return line.view(operand, {count, shape[0], shape[1]}, transposed ? Tag::acb : Tag::abc);
}

void add_matmul(Pipeline& line, const char* name, const memory& a, const memory& b, const memory& c,
                Weights layout, const dnnl::post_ops& epilogue = {}) {
  line.add(name,
           optimised(dnnl::matmul::primitive_desc(line.engine(), a.get_desc(), described(b, layout),
                                                  c.get_desc(), Pipeline::attributes(epilogue))),
           weighted(a, b, c));
}

void add_softmax(Pipeline& line, const memory& x, const memory& y) {
  line.add("softmax",
           dnnl::softmax_forward::primitive_desc(line.engine(), kInference, algorithm::softmax_accurate,
                                                 x.get_desc(), y.get_desc(), x.get_desc().get_ndims() - 1,
                                                 Pipeline::attributes()),
           {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
}

memory rows(const Pipeline& line, const Operand& operand) {
  return line.view(operand, {operand.count_before(-1), operand.extent(-1)}, Tag::ab);
}

template <Weights kLayout>
void matmul(const Problem& p, Pipeline& line) {
  const auto all = [&](int operand, bool transposed) {
    return matrices(line, p.operands[operand], transposed, 0, p.result().count_before(-2));
  };
  add_matmul(line, kLayout == Weights::Given ? "matmul" : "matmul, packed", all(0, false),
             all(1, p.op.transposed), all(2, false), kLayout, epilogue_of(p));
}

template <Weights kLayout>
void inner_product(const Problem& p, Pipeline& line) {
  if (p.result().count_before(-2) != 1) return;
  const memory x = rows(line, p.operands[0]);
  const memory weights = matrices(line, p.operands[1], !p.op.transposed, 0, 1);
  const memory y = rows(line, p.result());
  line.add(kLayout == Weights::Given ? "inner_product" : "inner_product, packed",
           optimised(dnnl::inner_product_forward::primitive_desc(line.engine(), kInference, x.get_desc(),
                                                                 described(weights, kLayout), y.get_desc(),
                                                                 Pipeline::attributes(epilogue_of(p)))),
           weighted(x, weights, y));
}

/// One head at a time keeps the scores in the cache, and all at once makes fewer calls.
template <bool kHeadByHead>
void attention(const Problem& p, Pipeline& line) {
  const memory::dim heads = p.result().count_before(-2);
  const memory::dim count = kHeadByHead ? 1 : heads;
  memory::dims shape{p.operands[0].extent(-2), p.operands[1].extent(-2)};
  if (count > 1) shape.insert(shape.begin(), count);
  const memory scores({shape, type_of(p.operands[2]), count > 1 ? Tag::abc : Tag::ab}, line.engine());
  dnnl::post_ops scaling;
  scaling.append_eltwise(algorithm::eltwise_linear, p.attention_scale(), 0);
  for (memory::dim head = 0; head < heads; head += count) {
    const auto part = [&](int operand) {
      return matrices(line, p.operands[operand], operand == 1, head, count);
    };
    add_matmul(line, kHeadByHead ? "three steps for each head" : "three steps", part(0), part(1), scores,
               Weights::Given, scaling);
    add_softmax(line, scores, scores);
    add_matmul(line, "", scores, part(2), part(3), Weights::Given);
  }
}

template <Weights kLayout>
void convolution(const Problem& p, Pipeline& line) {
  const auto images = [&](const Operand& all) {
    return line.view(all, {all.count_before(-3), all.extent(-1), all.extent(-3), all.extent(-2)}, Tag::nhwc);
  };
  const memory x = images(p.operands[0]);
  const memory y = images(p.result());
  const Operand& given = p.operands[1];
  const memory::dim side = given.shape[0];
  const memory filters = p.op.kind == Kind::Conv2d
                             ? line.view(given, {given.extent(-1), given.extent(-2), side, side}, Tag::hwio)
                             : line.view(given, {given.extent(-1), 1, 1, side, side}, Tag::hwigo);
  const memory::dims padding(2, p.op.pad);
  line.add(
      kLayout == Weights::Given ? "convolution" : "convolution, packed",
      optimised(dnnl::convolution_forward::primitive_desc(
          line.engine(), kInference, algorithm::convolution_direct, x.get_desc(), described(filters, kLayout),
          y.get_desc(), memory::dims(2, p.op.stride), padding, padding, Pipeline::attributes())),
      weighted(x, filters, y));
}

void max_pool(const Problem& p, Pipeline& line) {
  const auto planes = [&](const Operand& all) {
    return line.view(all, {1, all.count_before(-2), all.extent(-2), all.extent(-1)}, Tag::nchw);
  };
  const memory x = planes(p.operands[0]);
  const memory y = planes(p.result());
  const memory::dims none(2, 0);
  line.add("pooling",
           dnnl::pooling_forward::primitive_desc(line.engine(), kInference, algorithm::pooling_max,
                                                 x.get_desc(), y.get_desc(), memory::dims(2, p.op.stride),
                                                 memory::dims(2, p.op.window), none, none, none,
                                                 Pipeline::attributes()),
           {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
}

void normalization(const Problem& p, Pipeline& line) {
  using Flags = dnnl::normalization_flags;
  const memory x = rows(line, p.operands[0]);
  const memory y = rows(line, p.result());
  const auto row = [&](int operand) {
    return line.view(p.operands[operand], {p.result().extent(-1)}, Tag::a);
  };
  Pipeline::Arguments arguments{{DNNL_ARG_SRC, x}, {DNNL_ARG_SCALE, row(1)}, {DNNL_ARG_DST, y}};
  Flags flags = Flags::use_scale;
  if (p.op.kind == Kind::LayerNorm) {
    if (p.operands[2].type != p.operands[1].type) return;
    flags |= Flags::use_shift;
    arguments[DNNL_ARG_SHIFT] = row(2);
  } else {
#if DNNL_VERSION_MINOR >= 9
    flags |= Flags::rms_norm;
#else
    return;
#endif
  }
  if (p.operands[1].type != Type::Float32) return;
  line.add("layer_normalization",
           dnnl::layer_normalization_forward::primitive_desc(line.engine(), kInference, x.get_desc(),
                                                             y.get_desc(), static_cast<float>(p.op.epsilon),
                                                             flags, Pipeline::attributes()),
           arguments);
}

void softmax(const Problem& p, Pipeline& line) {
  add_softmax(line, rows(line, p.operands[0]), rows(line, p.result()));
}

void add(const Problem& p, Pipeline& line) {
  const memory a = rows(line, p.operands[0]);
  const memory b = rows(line, p.operands[1]);
  const memory c = rows(line, p.result());
  line.add("binary",
           dnnl::binary::primitive_desc(line.engine(), algorithm::binary_add, a.get_desc(), b.get_desc(),
                                        c.get_desc(), Pipeline::attributes()),
           {{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}, {DNNL_ARG_DST, c}});
}

void transpose(const Problem& p, Pipeline& line) {
  const memory from = matrices(line, p.operands[0], /*transposed=*/true, 0, 1);
  const memory to = rows(line, p.result());
  line.add("reorder", dnnl::reorder::primitive_desc(from, to, Pipeline::attributes()),
           {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
}

/// Each adds nothing, or throws, where it has no kernel.
std::vector<void (*)(const Problem&, Pipeline&)> ways_to_solve(const Problem& p) {
  switch (p.op.kind) {
  case Kind::Add: return {add};
  case Kind::Attention: return {attention<false>, attention<true>};
  case Kind::Conv2d:
  case Kind::DepthwiseConv2d: return {convolution<Weights::Preferred>, convolution<Weights::Given>};
  case Kind::LayerNorm:
  case Kind::RmsNorm: return {normalization};
  case Kind::Matmul:
    return {matmul<Weights::Preferred>, matmul<Weights::Given>,
            p.constant_weights ? inner_product<Weights::Preferred> : inner_product<Weights::Given>};
  case Kind::MaxPool: return {max_pool};
  case Kind::Softmax: return {softmax};
  case Kind::Transpose: return {transpose};
  }
  return {};
}

using SetThreads = void (*)(int);

/// That of the OpenMP library that oneDNN brought with it; null if it runs its threads some other way.
SetThreads thread_setter() {
  Dl_info self;
  if (dladdr(reinterpret_cast<void*>(thread_setter), &self) == 0) return nullptr;
  void* const with_dependencies = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return reinterpret_cast<SetThreads>(dlsym(with_dependencies, "omp_set_num_threads"));
}

void prepare(const Problem& p, const Offer& offer) {
  const SetThreads set_threads = thread_setter();
  if (set_threads == nullptr) return;
  set_threads(p.threads);
  for (const auto build : ways_to_solve(p)) {
    Pipeline line(p);
    try {
      build(p, line);
    } catch (const dnnl::error&) {
      continue;
    }
    if (line.routine().empty()) continue;
    offer(line.routine().c_str(), [line, set_threads, threads = p.threads]() mutable {
      set_threads(threads);
      line.run();
    });
  }
}

}  // namespace
}  // namespace tirproof::detail::bench

void tirproof_describe(tirproof::detail::bench::Library& library) {
  const dnnl::version_t& version = *dnnl::version();
  static const std::string text = std::to_string(version.major) + "." + std::to_string(version.minor) + "." +
                                  std::to_string(version.patch);
  library.version = text.c_str();
  library.prepare = tirproof::detail::bench::prepare;
}
