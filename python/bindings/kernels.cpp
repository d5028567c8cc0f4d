// Compiled kernels, called on NumPy arrays. Every check of a call is made here, since in Python they would
// take many times as long as a small kernel.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>

#include "backends/llvm/cpu.h"
#include "harness/check/options.h"
#include "harness/check/safety.h"
#include "ir/core/signature.h"
#include "python/bindings/bindings.h"
#include "support/deadline.h"

namespace tirproof::detail::bindings {
namespace {

Safety settle_safety(const Module& module, const Function& function, const ProofOptions& options,
                     bool checked) {
  std::vector<const Function*> all;
  for (const Function& each : module.functions) all.push_back(&each);
  check::require_options_apply(all, options);
  if (!checked) return {.preconditions = preconditions_of(function, options.assumptions)};
  SafetyResult found = check::safety_of(function, options, /*proved=*/false);
  if (!found.fault || !check::forbids_compiling(found.fault->fault, function)) return std::move(found.safety);
  const Fault& fault = found.fault->fault;
  throw InputError(fmt::format("{} fault: {}; `assume` may rule it out, and `checked=False` builds anyway",
                               to_string(fault.kind), fault.summary),
                   fault.instances.empty() ? function.pos : fault.instances[0].pos);
}

/// The memory of a call's arrays. Each is kept alive, and NumPy does not resize it, until the call is over.
class Views {
public:
  explicit Views(std::size_t count) { views_.reserve(count); }
  Views(const Views&) = delete;
  Views& operator=(const Views&) = delete;
  ~Views() {
    while (!views_.empty()) pop();
  }

  const Py_buffer& push(nb::handle array) {
    // No format is asked for, since NumPy has none for bfloat16 and its like.
    if (PyObject_GetBuffer(array.ptr(), &views_.emplace_back(), PyBUF_STRIDES) == 0) return views_.back();
    views_.pop_back();
    throw nb::python_error();
  }

  void pop() {
    PyBuffer_Release(&views_.back());
    views_.pop_back();
  }

  const Py_buffer& operator[](std::size_t index) const { return views_[index]; }

private:
  std::vector<Py_buffer> views_;
};

bool is_dense(const Py_buffer& view) {
  return PyBuffer_IsContiguous(&view, 'C') != 0 &&
         reinterpret_cast<std::uintptr_t>(view.buf) % view.itemsize == 0;
}

bool overlap(const Py_buffer& a, const Py_buffer& b) {
  const auto a_start = reinterpret_cast<std::uintptr_t>(a.buf),
             b_start = reinterpret_cast<std::uintptr_t>(b.buf);
  return a_start < b_start + b.len && b_start < a_start + a.len;
}

/// Its members change only while the GIL is held, so any thread may call it.
class Kernel {
public:
  Kernel(Function function, CpuKernel code) : function_(std::move(function)), code_(std::move(code)) {
    const std::vector<bool> written = written_params(function_);
    for (const Param& param : function_.params) {
      const bool is_size = std::ranges::count(function_.sizes, param.scalar.node(), &Expr::node) != 0;
      slots_.push_back({written[slots_.size()], is_size, nb::str(to_string(param.type()).c_str())});
    }
  }

  void call(const nb::tuple& arguments) {
    Views views(slots_.size());
    const auto [addresses, sizes] = bind(arguments, views);
    const GilReleased released;
    code_(addresses, *sizes);
  }

  /// The seconds that so many calls take.
  double time(const nb::tuple& arguments, int times) {
    Views views(slots_.size());
    const auto [addresses, sizes] = bind(arguments, views);
    const auto start = std::chrono::steady_clock::now();
    // A call that was left running would go on writing the caller's arrays, so Ctrl-C is seen between calls.
    constexpr std::chrono::milliseconds kBetweenLooks(50);
    for (int done = 0; done < times;) {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      const GilReleased released;
      const auto until = std::chrono::steady_clock::now() + kBetweenLooks;
      // The clock is read ever more seldom, since it would weigh on the time of a small kernel.
      for (int batch = 1; done < times && std::chrono::steady_clock::now() < until;
           batch = std::min(2 * batch, 1 << 20)) {
        for (int i = 0; i < batch && done < times; ++i, ++done) code_(addresses, *sizes);
      }
    }
    return seconds_since(start);
  }

private:
  using Integers = std::vector<std::int64_t>;

  struct Slot {
    bool written = false;
    bool is_size = false;
    /// The last that was found to be the parameter's type; at first, that type's name.
    nb::object dtype;
  };

  struct Call {
    std::vector<void*> addresses;
    std::shared_ptr<const Integers> sizes;
  };

  Call bind(const nb::tuple& arguments, Views& views) {
    const std::vector<Param>& params = function_.params;
    if (arguments.size() != params.size()) {
      std::vector<std::string> names;
      for (const Param& param : params) names.push_back(param.name());
      throw InputError(fmt::format("the kernel takes ({}), but is given {} arguments", fmt::join(names, ", "),
                                   arguments.size()));
    }
    std::vector<void*> addresses(params.size());
    // For each argument: its type, its value if it is a size, its rank, and its extents.
    Integers signature;
    signature.reserve(8 * params.size());
    for (std::size_t i = 0; i < params.size(); ++i) addresses[i] = take(i, arguments[i], views, signature);
    for (std::size_t i = 0; i < params.size(); ++i) {
      for (std::size_t j = 0; slots_[i].written && j < params.size(); ++j) {
        if (i == j || !overlap(views[i], views[j])) continue;
        throw InputError(
            fmt::format("{} is written, so it may not overlap {}", params[i].name(), params[j].name()));
      }
    }
    return {std::move(addresses), sizes_for(signature)};
  }

  // NumPy would take 2.7 for 2, wrap a wider integer of its own, and take None for NaN.
  nb::object scalar_for(const Param& param, nb::handle argument, nb::handle dtype) const {
    if (PyNumber_Check(argument.ptr()) == 0) {
      const auto given = nb::cast<std::string>(argument.type().attr("__name__"));
      throw nb::type_error(fmt::format("{} must be a number, but is {}", param.name(), given).c_str());
    }
    nb::object array = make_array_(argument, dtype);
    if (is_integer(param.type()) && nb::cast<int>(array.attr("ndim")) == 0 &&
        !nb::int_(array).equal(argument)) {
      throw InputError(fmt::format("{} is {}, which cannot hold {}", param.name(), to_string(param.type()),
                                   nb::str(argument).c_str()));
    }
    return array;
  }

  void* take(std::size_t index, nb::handle argument, Views& views, Integers& signature) {
    const Param& param = function_.params[index];
    Slot& slot = slots_[index];
    const nb::object array = param.buffer ? nb::borrow(argument) : scalar_for(param, argument, slot.dtype);
    if (PyObject_TypeCheck(array.ptr(), reinterpret_cast<PyTypeObject*>(array_type_.ptr())) == 0) {
      const auto given = nb::cast<std::string>(argument.type().attr("__name__"));
      throw nb::type_error(fmt::format("{} must be a NumPy array, but is {}", param.name(), given).c_str());
    }
    const nb::object dtype = nb::getattr(array, dtype_name_);
    Type type = param.type();
    bool is_native = true;
    if (!dtype.is(slot.dtype)) {
      type = to_type(nb::cast<std::string>(dtype.attr("name")));
      is_native = nb::cast<bool>(dtype.attr("isnative"));
      if (is_native && type == param.type()) slot.dtype = dtype;
    }
    const Py_buffer* view = &views.push(array);
    const bool dense = is_native && is_dense(*view);
    if (slot.written && (!dense || view->readonly != 0))
      throw InputError(
          fmt::format("{} is written, so it must be writeable, contiguous and aligned", param.name()));
    if (!dense) {
      views.pop();
      view = &views.push(make_array_(array, dtype.attr("newbyteorder")("="), nb::arg("order") = "C"));
    }
    const std::int64_t size = slot.is_size && view->ndim == 0 ? nb::cast<std::int64_t>(nb::int_(array)) : 0;
    signature.insert(signature.end(), {static_cast<std::int64_t>(type), size, view->ndim});
    signature.insert(signature.end(), view->shape, view->shape + view->ndim);
    return view->buf;
  }

  // Fitting the shapes is most of the work, and its result depends on the signature alone.
  std::shared_ptr<const Integers> sizes_for(const Integers& signature) {
    if (const auto found = fitted_.find(signature); found != fitted_.end()) return found->second;
    std::vector<std::optional<ArgumentShape>> shapes;
    for (auto at = signature.begin(); at != signature.end(); at += 3 + at[2])
      shapes.emplace_back(ArgumentShape{static_cast<Type>(at[0]), Shape(at + 3, at + 3 + at[2]), at[1]});
    const Sizes known = fit_sizes(function_, shapes);
    Integers sizes;
    for (const Var& size : function_.sizes) sizes.push_back(evaluate_size(size, known));
    if (constexpr std::size_t kMostKept = 4096; fitted_.size() == kMostKept) fitted_.clear();
    return fitted_[signature] = std::make_shared<const Integers>(std::move(sizes));
  }

  Function function_;
  CpuKernel code_;
  std::vector<Slot> slots_;
  std::map<Integers, std::shared_ptr<const Integers>> fitted_;
  nb::object array_type_ = nb::module_::import_("numpy").attr("ndarray");
  nb::object make_array_ = nb::module_::import_("numpy").attr("array");
  nb::object dtype_name_ = nb::steal(PyUnicode_InternFromString("dtype"));
};

Kernel* compile(const Module& program, const std::string& name, int threads, bool contract,
                const std::vector<std::string>& libraries, const ProofOptions& options, bool checked) {
  const Function& function = program.function(name);
  return new Kernel(function, interruptibly([=, own = options](const std::stop_token& stop) mutable {
                      own.stop = stop;
                      return CpuKernel(function, {.threads = threads,
                                                  .contract = contract,
                                                  .libraries = libraries,
                                                  .safety = settle_safety(program, function, own, checked)});
                    }));
}

}  // namespace

void bind_kernels(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel")
      .def(nb::new_(&compile))
      .def("call", &Kernel::call)
      .def("time", &Kernel::time);
}

}  // namespace tirproof::detail::bindings
