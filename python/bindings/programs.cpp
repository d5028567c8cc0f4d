// The module itself; sources and programs.
#include "harness/check/program.h"
#include "harness/workloads/named_program.h"
#include "ir/formats/numpy_reference.h"
#include "python/bindings/bindings.h"
#include "support/error.h"

namespace tirproof::detail::bindings {
namespace {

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
      .def_static("of_workload",
                  [](const nb::bytes& folder, const std::string& shape) {
                    return Text{load_program(std::string(folder.c_str(), folder.size()), shape).source};
                  })
      .def_static("of_file", [](const nb::bytes& path) {
        return Text{NamedProgram().companion(std::string(path.c_str(), path.size()))};
      });

  nb::class_<Module>(module, "Module")
      .def_static("read",
                  [](const Text& text) {
                    return read(text, [](const Source& source) { return read_program(source); });
                  })
      .def_static("read_before",
                  [](const Text& text, const Module& after) {
                    return read(text, [after](const Source& source) { return read_before(source, after); });
                  })
      .def_static(
          "read_reference",
          [](const Text& text, const std::string& definition, const Module& after, const std::string& name) {
            return read(text, [definition, partner = after.function(name)](const Source& source) {
              return Module{{read_reference(source, definition, partner)}};
            });
          })
      .def("names", function_names)
      .def("renamed", renamed)
      .def("only", [](const Module& self, const std::string& name) { return Module{{self.function(name)}}; })
      .def("script", [](const Module& self, bool older) {
        const bool alone = self.functions.size() == 1;
        return to_str(alone ? print_tvmscript(self.functions[0], to_dialect(older))
                            : print_tvmscript(self, to_dialect(older)));
      });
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
  bind_kernels(module);
  bind_schedules(module);
}
