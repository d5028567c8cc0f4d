// The module itself; sources, programs and compiled kernels.
#include <fmt/format.h>
#include <nanobind/stl/tuple.h>

#include "backends/llvm/cpu.h"
#include "harness/check/options.h"
#include "harness/check/program.h"
#include "harness/check/safety.h"
#include "ir/core/signature.h"
#include "python/bindings/bindings.h"
#include "support/error.h"

namespace tirproof::detail::bindings {
namespace {

/// Name, type, whether it is a scalar, and whether it is written.
using ParamInfo = std::tuple<std::string, std::string, bool, bool>;
/// Type, shape, address, and the value of an integer scalar.
using ArrayInfo = std::tuple<std::string, Shape, std::uintptr_t, std::int64_t>;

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

class Kernel {
public:
  Kernel(const Module& module, const std::string& name, int threads, bool contract,
         std::vector<std::string> libraries, const ProofOptions& options, bool checked)
      : function_(module.function(name)),
        code_(function_, {.threads = threads,
                          .contract = contract,
                          .libraries = std::move(libraries),
                          .safety = settle_safety(module, function_, options, checked)}) {}

  std::vector<ParamInfo> params() const {
    const std::vector<bool> written = written_params(function_);
    std::vector<ParamInfo> all;
    for (const Param& param : function_.params)
      all.emplace_back(param.name(), to_string(param.type()), !param.buffer, written[all.size()]);
    return all;
  }

  void run(const std::vector<ArrayInfo>& arrays, int times) const {
    std::vector<std::optional<ArgumentShape>> shapes;
    std::vector<void*> addresses;
    for (const auto& [type, shape, address, scalar] : arrays) {
      shapes.emplace_back(ArgumentShape{to_type(type), shape, scalar});
      addresses.push_back(reinterpret_cast<void*>(address));
    }
    const Sizes known = fit_sizes(function_, shapes);
    std::vector<std::int64_t> sizes;
    for (const Var& size : function_.sizes) sizes.push_back(evaluate_size(size, known));
    // A call that was left running would go on writing the caller's arrays, so Ctrl-C is seen between calls.
    constexpr std::chrono::milliseconds kBetweenLooks(50);
    for (int done = 0; done < times;) {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      const GilReleased released;
      const auto until = std::chrono::steady_clock::now() + kBetweenLooks;
      // The clock is read ever more seldom, since it would weigh on the time of a small kernel.
      for (int batch = 1; done < times && std::chrono::steady_clock::now() < until;
           batch = std::min(2 * batch, 1 << 20)) {
        for (int i = 0; i < batch && done < times; ++i, ++done) code_(addresses, sizes);
      }
    }
  }

private:
  Function function_;
  CpuKernel code_;
};

Module read(const Text& text, const std::function<Module(const Source&)>& reader) {
  // A short text is soon read, and handing the work over would add much to that.
  if (constexpr std::size_t kShort = 16 << 10; text.source->text().size() < kShort) {
    const GilReleased released;
    return reader(text.source);
  }
  return interruptibly([text, reader](const std::stop_token&) { return reader(text.source); });
}

template <typename Kind>
void bind_exception(nb::module_& module, const char* name, nb::handle base) {
  const nb::exception<Kind> type(module, name, base);
  // nanobind's own translator fails on a message that is no UTF-8. This later one is tried first.
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* python_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Kind& error) {
          PyErr_SetObject(static_cast<PyObject*>(python_type), to_str(error.what()).ptr());
        }
      },
      type.ptr());
}

std::vector<std::string> function_names(const Module& module) {
  std::vector<std::string> names;
  for (const Function& function : module.functions) names.push_back(function.name);
  return names;
}

Module renamed(const Module& module, const std::string& name) {
  Function function = module.function();
  function.name = name;
  return {{std::move(function)}};
}

}  // namespace

void bind_programs(nb::module_& module) {
  nb::class_<Text>(module, "Source")
      .def("text", [](const Text& self) { return to_str(self.source->text()); })
      .def_static("of_text",
                  [](const nb::bytes& text, const std::string& name) {
                    return Text{source_from_text(std::string(text.c_str(), text.size()), name)};
                  })
      .def_static("of_file", [](const nb::bytes& path) {
        return Text{source_from_file(std::string(path.c_str(), path.size()))};
      });

  nb::class_<Module>(module, "Module")
      .def_static("read", [](const Text& text) { return read(text, read_program); })
      .def_static("read_before",
                  [](const Text& text, const Module& after) {
                    return read(text, [after](const Source& source) { return read_before(source, after); });
                  })
      .def("names", function_names)
      .def("renamed", renamed)
      .def("only", [](const Module& self, const std::string& name) { return Module{{self.function(name)}}; })
      .def("script", [](const Module& self, bool older) {
        const bool alone = self.functions.size() == 1;
        return to_str(alone ? print_tvmscript(self.functions[0], to_dialect(older))
                            : print_tvmscript(self, to_dialect(older)));
      });

  nb::class_<Kernel>(module, "Kernel")
      .def(nb::new_([](const Module& program, const std::string& name, int threads, bool contract,
                       const std::vector<std::string>& libraries, const ProofOptions& options, bool checked) {
        return interruptibly([=, own = options](const std::stop_token& stop) mutable {
                 own.stop = stop;
                 return std::make_unique<Kernel>(program, name, threads, contract, libraries, own, checked);
               })
            .release();
      }))
      .def("params", &Kernel::params)
      .def("run", &Kernel::run);
}

}  // namespace tirproof::detail::bindings

NB_MODULE(_core, module) {
  using namespace tirproof::detail::bindings;
  module.attr("version") = TIRPROOF_VERSION;
  // Modules of users may hold our objects until the interpreter ends.
  nb::set_leak_warnings(false);
  finish_work_at_exit();
  bind_exception<tirproof::InputError>(module, "InputError", PyExc_ValueError);
  bind_exception<tirproof::Unsupported>(module, "Unsupported", PyExc_NotImplementedError);
  bind_programs(module);
  bind_expressions(module);
  bind_proofs(module);
  bind_schedules(module);
}
