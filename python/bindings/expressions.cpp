// Expressions, for index maps and tensor expressions.
#include <fmt/format.h>
#include <nanobind/stl/function.h>

#include "ir/core/calls.h"
#include "ir/core/te.h"
#include "python/bindings/bindings.h"
#include "support/error.h"

namespace tirproof::detail::bindings {
namespace {

Expr binary(Op op, nb::handle a, nb::handle b) {
  const Expr left = to_expr(a, nb::isinstance<Expr>(b) ? nb::cast<Expr>(b) : Expr());
  return fold_binary(op, left, to_expr(b, left));
}

void bind_operators(nb::class_<Expr>& expr) {
  for (const auto& [name, op] : {std::pair{"add", Op::Add},
                                 {"sub", Op::Sub},
                                 {"mul", Op::Mul},
                                 {"truediv", Op::Div},
                                 {"floordiv", Op::FloorDiv},
                                 {"mod", Op::FloorMod}}) {
    expr.def(fmt::format("__{}__", name).c_str(),
             [op = op](nb::handle a, nb::handle b) { return binary(op, a, b); });
    expr.def(fmt::format("__r{}__", name).c_str(),
             [op = op](nb::handle b, nb::handle a) { return binary(op, a, b); });
  }
  for (const auto& [name, op] : {std::pair{"__lt__", Op::Lt},
                                 {"__le__", Op::Le},
                                 {"__gt__", Op::Gt},
                                 {"__ge__", Op::Ge},
                                 {"__eq__", Op::Eq},
                                 {"__ne__", Op::Ne}})
    expr.def(name, [op = op](nb::handle a, nb::handle b) { return binary(op, a, b); });
  for (const auto& [name, call] : {std::pair{"__and__", "bitwise_and"},
                                   {"__or__", "bitwise_or"},
                                   {"__xor__", "bitwise_xor"},
                                   {"__lshift__", "shift_left"},
                                   {"__rshift__", "shift_right"}})
    expr.def(name, [call = call](nb::handle self, nb::handle b) {
      const Expr a = to_expr(self);
      return make_pure_call(call, {a, to_expr(b, a)});
    });
  expr.def("__neg__", [](nb::handle self) { return binary(Op::Mul, self, nb::int_(-1)); });
  expr.def("__bool__", [](const Expr& self) {
    if (self.as_int()) return self.int_value() != 0;
    throw InputError(
        fmt::format("`{}` has no truth value yet; use te.all, te.any or te.if_then_else", to_string(self)));
  });
}

std::vector<Expr> to_exprs(const nb::sequence& values) {
  std::vector<Expr> exprs;
  for (const nb::handle value : values) exprs.push_back(to_expr(value));
  return exprs;
}

te::Element reduction(const std::string& kind, nb::handle term, const std::vector<te::ReduceAxis>& axes,
                      nb::handle start) {
  const Expr value = to_expr(term);
  const auto make = kind == "sum" ? te::sum : kind == "max" ? te::max : te::min;
  return make(value, axes, start.is_none() ? Expr() : to_expr(start, value));
}

te::Tensor compute(const nb::sequence& shape, const nb::callable& element, const std::string& name,
                   const std::vector<std::string>& index_names) {
  const auto of_indices = [&](const std::vector<Var>& indices) {
    const nb::object made = element(*nb::cast(indices));
    return nb::isinstance<te::Element>(made) ? nb::cast<te::Element>(made) : te::Element(to_expr(made));
  };
  return te::compute(to_exprs(shape), of_indices, name, index_names);
}

void bind_tensors(nb::module_& module) {
  const nb::class_<te::ReduceAxis, Expr> axis(module, "ReduceAxis");
  const nb::class_<te::Element> element(module, "Reduction");
  nb::class_<te::Tensor>(module, "Tensor")
      .def_prop_ro("name", &te::Tensor::name)
      .def_prop_ro("dtype", [](const te::Tensor& self) { return to_string(self.type()); })
      .def_prop_ro("shape", [](const te::Tensor& self) { return self.shape(); })
      .def("__getitem__", [](const te::Tensor& self, nb::handle indices) {
        return self.at(to_exprs(nb::borrow<nb::sequence>(
            nb::isinstance<nb::tuple>(indices) ? nb::borrow(indices) : nb::make_tuple(indices))));
      });
  module.def("placeholder", [](const nb::sequence& shape, const std::string& type, const std::string& name) {
    return te::placeholder(to_exprs(shape), to_type(type), name);
  });
  module.def("reduce_axis", [](nb::handle begin, nb::handle end, const std::string& name) {
    return te::reduce_axis(to_expr(begin), to_expr(end), name);
  });
  module.def("reduction", reduction, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("compute", compute);
  module.def("create_prim_func", [](const std::vector<te::Tensor>& tensors, const std::string& name) {
    return Module{{te::create_prim_func(tensors, name)}};
  });
}

}  // namespace

Type to_type(const std::string& name) {
  if (const auto type = parse_type(name)) return *type;
  throw InputError(fmt::format("`{}` is no type that tirproof knows", name));
}

Expr to_expr(nb::handle value, const Expr& like) {
  if (nb::isinstance<Expr>(value)) {
    // Every operand passes here, so no expression grows past the limits by more than a level.
    Expr expr = nb::cast<Expr>(value);
    te::require_within_limits(expr);
    return expr;
  }
  if (nb::isinstance<nb::bool_>(value)) return make_bool(nb::cast<bool>(value));
  const bool as_float = like && is_float(like.type());
  if (nb::hasattr(value, "__index__") && !as_float) return nb::cast<std::int64_t>(nb::int_(value));
  if (nb::hasattr(value, "__float__"))
    return make_float(nb::cast<double>(nb::float_(value)), as_float ? like.type() : Type::Float32);
  throw nb::type_error(fmt::format("{} is no number or expression", nb::repr(value).c_str()).c_str());
}

void bind_expressions(nb::module_& module) {
  nb::class_<Expr> expr(module, "Expr");
  bind_operators(expr);
  expr.def("__repr__", [](const Expr& self) { return to_string(self); })
      .def("__hash__", &Expr::hash)
      .def("astype",
           [](nb::handle self, const std::string& type) { return cast(to_type(type), to_expr(self)); })
      .def_prop_ro("dtype", [](const Expr& self) { return to_string(self.type()); })
      .def_prop_ro("name",
                   [](const Expr& self) {
                     if (self.op() != Op::Var) throw nb::attribute_error("only a variable has a name");
                     return to_str(self.name());
                   })
      .def_prop_ro("value", &Expr::as_int);

  module.def("var",
             [](const std::string& name, const std::string& type) { return make_var(name, to_type(type)); });
  module.def("const", [](nb::handle value, const std::string& name) {
    const Type type = to_type(name);
    return is_float(type) ? make_float(nb::cast<double>(value), type)
                          : make_int(nb::cast<std::int64_t>(value), type);
  });
  for (const auto& [name, op] :
       {std::pair{"minimum", Op::Min}, {"maximum", Op::Max}, {"both", Op::And}, {"either", Op::Or}})
    module.def(name, [op = op](nb::handle a, nb::handle b) { return binary(op, a, b); });
  module.def("if_then_else", [](nb::handle condition, nb::handle a, nb::handle b) {
    const Expr first = to_expr(a, nb::isinstance<Expr>(b) ? nb::cast<Expr>(b) : Expr());
    return make_choice(Op::IfThenElse, to_expr(condition), first, to_expr(b, first));
  });
  module.def("call", [](const std::string& name, const nb::sequence& args) {
    return make_pure_call(name, to_exprs(args));
  });
  bind_tensors(module);
}

}  // namespace tirproof::detail::bindings
