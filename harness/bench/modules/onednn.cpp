// oneDNN's primitives. A convolution's filters are put in its favourite layout ahead, outside the timed call.
#include <dlfcn.h>

#include <oneapi/dnnl/dnnl.hpp>

#include "harness/bench/modules/module.h"

namespace tirproof::detail::bench {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;
constexpr auto kInference = dnnl::prop_kind::forward_inference;

struct Operation {
  dnnl::primitive primitive;
  std::unordered_map<int, memory> arguments;
};

memory::desc floats(const memory::dims& shape, Tag layout) { return {shape, memory::data_type::f32, layout}; }

Operation product(const Problem& p, const dnnl::engine& engine) {
  const auto matrices = [&](const char* rows, const char* columns, int param) {
    return memory(floats({p.size("BATCH"), p.size(rows), p.size(columns)}, Tag::abc), engine, p.data[param]);
  };
  const memory a = matrices("M", "K", 0);
  const memory b = matrices("K", "N", 1);
  const memory c = matrices("M", "N", 2);
  dnnl::post_ops epilogue;
  if (p.has_relu()) epilogue.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(epilogue);
  return {dnnl::matmul(
              dnnl::matmul::primitive_desc(engine, a.get_desc(), b.get_desc(), c.get_desc(), attributes)),
          {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}}};
}

Operation convolution(const Problem& p, const dnnl::engine& engine) {
  const memory::dims strides(2, p.size("STRIDE"));
  const memory::dims padding(2, p.size("PAD"));
  const auto out = [&](const char* size) {
    return (p.size(size) + 2 * padding[0] - p.size("R")) / strides[0] + 1;
  };
  const memory::dims filter_shape{p.size("CO"), p.size("CI"), p.size("R"), p.size("R")};
  const memory x(floats({p.size("BATCH"), p.size("CI"), p.size("H"), p.size("W")}, Tag::nhwc), engine,
                 p.data[0]);
  const memory y(floats({p.size("BATCH"), p.size("CO"), out("H"), out("W")}, Tag::nhwc), engine, p.data[2]);
  const dnnl::convolution_forward::primitive_desc chosen(
      engine, kInference, dnnl::algorithm::convolution_direct, x.get_desc(), floats(filter_shape, Tag::any),
      y.get_desc(), strides, padding, padding);
  memory given(floats(filter_shape, Tag::hwio), engine, p.data[1]);
  memory packed(chosen.weights_desc(), engine);
  dnnl::stream stream(engine);
  dnnl::reorder(given, packed).execute(stream, given, packed);
  stream.wait();
  return {dnnl::convolution_forward(chosen),
          {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, packed}, {DNNL_ARG_DST, y}}};
}

Operation softmax(const Problem& p, const dnnl::engine& engine) {
  const memory::desc rows = floats({p.size("M"), p.size("N")}, Tag::ab);
  return {dnnl::softmax_forward({engine, kInference, dnnl::algorithm::softmax_accurate, rows, rows, 1}),
          {{DNNL_ARG_SRC, memory(rows, engine, p.data[0])}, {DNNL_ARG_DST, memory(rows, engine, p.data[1])}}};
}

using SetThreads = void (*)(int);

/// That of the OpenMP library that oneDNN brought with it; null if it runs its threads some other way.
SetThreads thread_setter() {
  Dl_info self;
  if (dladdr(reinterpret_cast<void*>(thread_setter), &self) == 0) return nullptr;
  void* const with_dependencies = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return reinterpret_cast<SetThreads>(dlsym(with_dependencies, "omp_set_num_threads"));
}

std::function<void()> prepare(const Problem& p) {
  const auto make = p.is_product()            ? product
                    : p.workload == "conv2d"  ? convolution
                    : p.workload == "softmax" ? softmax
                                              : nullptr;
  const SetThreads set_threads = thread_setter();
  if (make == nullptr || set_threads == nullptr) return {};
  set_threads(p.threads);
  try {
    const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    return [engine, set_threads, threads = p.threads, stream = dnnl::stream(engine),
            operation = make(p, engine)]() mutable {
      set_threads(threads);
      operation.primitive.execute(stream, operation.arguments);
      stream.wait();
    };
  } catch (const dnnl::error&) {
    return {};  // It has no kernel for this shape.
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
