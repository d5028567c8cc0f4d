#include "verify/detail/logic/solver.h"

#include <fmt/format.h>
#include <z3.h>

#include <algorithm>
#include <cctype>

#include "support/error.h"
#include "verify/detail/logic/interval.h"
#include "verify/detail/logic/watchdog.h"

namespace tirproof::detail::proof {
namespace {

/// Z3 does not count all the steps of non-linear arithmetic, so a query has a limit in time too.
constexpr auto kQueryTime = std::chrono::seconds(10);

std::pair<unsigned, unsigned> z3_version() {
  unsigned major = 0, minor = 0, build = 0, revision = 0;
  Z3_get_version(&major, &minor, &build, &revision);
  return {major, minor};
}

}  // namespace

std::string symbol_text(std::string_view name, std::size_t length) {
  std::string text;
  for (const char c : name.substr(0, length))
    text += std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : '_';
  return text;
}

struct SolverContext::State {
  State() {
    Z3_config config = Z3_mk_config();
    if (config == nullptr) throw std::bad_alloc();
    z3 = Z3_mk_context_rc(config);
    Z3_del_config(config);
    if (z3 == nullptr) throw std::bad_alloc();
    Z3_set_error_handler(z3, nullptr);
    Z3_set_ast_print_mode(z3, Z3_PRINT_SMTLIB2_COMPLIANT);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { Z3_del_context(z3); }

  Z3_context z3;
};

SolverContext::SolverContext() = default;
SolverContext::SolverContext(SolverContext&&) noexcept = default;
SolverContext& SolverContext::operator=(SolverContext&&) noexcept = default;
SolverContext::~SolverContext() = default;

class Solver::Session {
public:
  Session(Z3_context z3, Terms& terms) : z3_(z3), terms_(terms), watchdog_([z3] { Z3_interrupt(z3); }) {
    integer_ = Z3_mk_int_sort(z3_);
    keep(Z3_sort_to_ast(z3_, integer_));
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    for (const auto& [effort, solver] : linear_) Z3_solver_dec_ref(z3_, solver);
    for (Z3_ast ast : kept_) Z3_dec_ref(z3_, ast);
  }

  /// Whether Z3 was interrupted, after which its state is not to be trusted.
  bool spoilt() const { return spoilt_; }

  Answer check(Term goal, unsigned effort, const TermList& watched, const Deadline& deadline) {
    const Query query = refutation_of(goal, watched);
    Z3_solver solver = query.linear ? shared_solver(effort) : new_solver(effort);
    if (query.linear) Z3_solver_push(z3_, solver);
    for (Z3_ast assertion : query.assertions) Z3_solver_assert(z3_, solver, assertion);
    require_no_error();
    watchdog_.arm({std::min(deadline.at, Deadline::Clock::now() + kQueryTime), deadline.stop});
    const Z3_lbool satisfiable = Z3_solver_check(z3_, solver);
    spoilt_ = watchdog_.disarm() || Z3_get_error_code(z3_) != Z3_OK;
    Answer answer;
    if (!spoilt_ && satisfiable == Z3_L_FALSE) answer.validity = Validity::Valid;
    if (!spoilt_ && satisfiable == Z3_L_TRUE) answer = {Validity::Invalid, values_in(solver, watched)};
    if (!query.linear) {
      Z3_solver_dec_ref(z3_, solver);
    } else if (!spoilt_) {
      Z3_solver_pop(z3_, solver, 1);
    }
    return answer;
  }

  std::string to_smtlib(Term goal) {
    const Query query = refutation_of(goal, {});
    return Z3_benchmark_to_smtlib_string(z3_, "", query.linear ? "QF_UFLIA" : "QF_UFNIA", "unsat", "",
                                         query.assertions.size() - 1, query.assertions.data(),
                                         query.assertions.back());
  }

private:
  struct Query {
    std::vector<Z3_ast> assertions;
    bool linear = true;
  };

  void require_no_error() const {
    const Z3_error_code code = Z3_get_error_code(z3_);
    if (code != Z3_OK) throw InternalError(fmt::format("Z3 failed: {}", Z3_get_error_msg(z3_, code)));
  }

  Z3_ast keep(Z3_ast ast) {
    require_no_error();
    Z3_inc_ref(z3_, ast);
    return kept_.emplace_back(ast);
  }

  Z3_solver new_solver(unsigned effort) {
    Z3_solver solver = Z3_mk_simple_solver(z3_);
    Z3_solver_inc_ref(z3_, solver);
    Z3_params params = Z3_mk_params(z3_);
    Z3_params_inc_ref(z3_, params);
    Z3_params_set_uint(z3_, params, Z3_mk_string_symbol(z3_, "rlimit"), effort);
    Z3_params_set_bool(z3_, params, Z3_mk_string_symbol(z3_, "ctrl_c"), false);
    // These cuts take much time that counts as few steps.
    Z3_params_set_bool(z3_, params, Z3_mk_string_symbol(z3_, "arith.enable_hnf"), false);
    // The default arithmetic of Z3 4.8 can run for minutes without counting a step.
    if (z3_version() < std::pair(4U, 12U))
      Z3_params_set_uint(z3_, params, Z3_mk_string_symbol(z3_, "arith.solver"), 2);
    Z3_solver_set_params(z3_, solver, params);
    Z3_params_dec_ref(z3_, params);
    return solver;
  }

  Z3_solver shared_solver(unsigned effort) {
    Z3_solver& solver = linear_[effort];
    return solver ? solver : solver = new_solver(effort);
  }

  std::vector<std::int64_t> values_in(Z3_solver solver, const TermList& watched) {
    std::vector<std::int64_t> values;
    if (watched.empty()) return values;
    Z3_model model = Z3_solver_get_model(z3_, solver);
    Z3_model_inc_ref(z3_, model);
    for (const Term term : watched) {
      Z3_ast value = nullptr;
      std::int64_t number = 0;
      if (Z3_model_eval(z3_, model, encode(term), true, &value))
        Z3_get_numeral_int64(z3_, keep(value), &number);
      values.push_back(number);
    }
    Z3_model_dec_ref(z3_, model);
    return values;
  }

  Query refutation_of(Term goal, const TermList& watched) {
    Query query;
    std::unordered_set<Term> seen;
    add_ranges(goal, query, seen);
    for (const Term term : watched) add_ranges(term, query, seen);
    query.assertions.push_back(keep(Z3_mk_not(z3_, encode(goal))));
    return query;
  }

  void add_ranges(Term term, Query& query, std::unordered_set<Term>& seen) {
    if (term->is_constant() || term->kind == Kind::Fold || !seen.insert(term).second) return;
    for (const Term arg : term->args) add_ranges(arg, query, seen);
    const bool divides = term->kind == Kind::Quotient || term->kind == Kind::Remainder;
    if (term->kind == Kind::Product || (divides && !term->args[1]->is_constant())) query.linear = false;
    if (term->kind != Kind::Variable && term->kind != Kind::Number) return;
    const auto assert_that = [&](Z3_ast fact) { query.assertions.push_back(keep(fact)); };
    Z3_ast self = encode(term);
    if (!is_infinite(term->range.low)) assert_that(Z3_mk_ge(z3_, self, numeral(term->range.low)));
    if (!is_infinite(term->range.high)) assert_that(Z3_mk_le(z3_, self, numeral(term->range.high)));
    if (!term->extent) return;
    add_ranges(term->extent, query, seen);
    assert_that(Z3_mk_lt(z3_, self, encode(term->extent)));
  }

  Z3_ast numeral(std::int64_t value) { return keep(Z3_mk_int64(z3_, value, integer_)); }
  Z3_ast times(std::int64_t factor, Z3_ast a) {
    return factor == 1 ? a : binary(Z3_mk_mul, numeral(factor), a);
  }
  Z3_ast binary(decltype(&Z3_mk_add) make, Z3_ast a, Z3_ast b) {
    const Z3_ast args[] = {a, b};
    return keep(make(z3_, 2, args));
  }

  Z3_ast uninterpreted(const std::string& name, const std::vector<Z3_ast>& args) {
    const std::vector<Z3_sort> domain(args.size(), integer_);
    Z3_func_decl function =
        Z3_mk_func_decl(z3_, Z3_mk_string_symbol(z3_, name.c_str()), args.size(), domain.data(), integer_);
    keep(Z3_func_decl_to_ast(z3_, function));
    return Z3_mk_app(z3_, function, args.size(), args.data());
  }

  Z3_ast encode(Term term) {
    if (const auto known = encoded_.find(term); known != encoded_.end()) return known->second;
    std::vector<Z3_ast> args;
    if (term->kind != Kind::Fold) {
      for (const Term arg : term->args) args.push_back(encode(arg));
    }
    Z3_ast result = keep(encode(term, args));
    return encoded_[term] = result;
  }

  Z3_ast encode(Term term, std::vector<Z3_ast>& args) {
    switch (term->kind) {
    case Kind::Constant: return numeral(term->number);
    case Kind::Variable:
      return uninterpreted(fmt::format("v{}_{}", term->id, symbol_text(term->text, 40)), {});
    case Kind::Sum:
      for (std::size_t i = 0; i < args.size(); ++i) args[i] = times(term->scales[i], args[i]);
      if (term->number != 0) args.push_back(numeral(term->number));
      return args.size() == 1 ? args[0] : Z3_mk_add(z3_, args.size(), args.data());
    case Kind::Product: return Z3_mk_mul(z3_, args.size(), args.data());
    // SMT-LIB's division is Euclidean, and so rounds down for a positive divisor.
    case Kind::Quotient: return Z3_mk_div(z3_, args[0], args[1]);
    case Kind::Remainder: return encode_remainder(term, args[0], args[1]);
    case Kind::Minimum: return Z3_mk_ite(z3_, keep(Z3_mk_le(z3_, args[0], args[1])), args[0], args[1]);
    case Kind::Xor: return encode_xor(args[0], args[1], term->number);
    case Kind::Choice:
    case Kind::Case: return Z3_mk_ite(z3_, args[0], args[1], args[2]);
    case Kind::Number:
    case Kind::Index: return args[0];
    case Kind::Flag: return term->is_true() ? Z3_mk_true(z3_) : Z3_mk_false(z3_);
    case Kind::NonNegative: return Z3_mk_ge(z3_, args[0], numeral(0));
    case Kind::Zero: return Z3_mk_eq(z3_, args[0], numeral(0));
    case Kind::NonZero: return Z3_mk_not(z3_, keep(Z3_mk_eq(z3_, args[0], numeral(0))));
    case Kind::All: return Z3_mk_and(z3_, args.size(), args.data());
    case Kind::Any: return Z3_mk_or(z3_, args.size(), args.data());
    case Kind::Input: return uninterpreted(fmt::format("input{}", term->number), args);
    case Kind::Fold: return uninterpreted(fmt::format("fold{}", term->id), {});
    default: return uninterpreted(function_name(term), args);
    }
  }

  /// Operations share a function if they differ in nothing but their operands' values.
  std::string function_name(Term term) {
    std::string key = fmt::format("{} {} {} {}", fmt::underlying(term->kind), fmt::underlying(term->op),
                                  fmt::underlying(term->type), term->number);
    for (const Term arg : term->args) key += fmt::format(" {}", fmt::underlying(arg->type));
    return fmt::format(
        "f{}", functions_.emplace(fmt::format("{}:{}", key, term->text), functions_.size()).first->second);
  }

  // With the quotient in its simplified form, the digits of one number telescope.
  Z3_ast encode_remainder(Term term, Z3_ast whole, Z3_ast divisor) {
    const bool plain = terms_.rewrites || !term->args[1]->is_constant();
    const Term quotient = plain ? nullptr : terms_.quotient(term->args[0], term->args[1]);
    if (!quotient || quotient->kind != Kind::Quotient) return Z3_mk_mod(z3_, whole, divisor);
    return binary(Z3_mk_sub, whole, times(term->args[1]->number, encode(quotient)));
  }

  // a ^ b = a + b - 2 (a & b)
  Z3_ast encode_xor(Z3_ast a, Z3_ast b, std::int64_t bits) {
    Z3_ast total = binary(Z3_mk_add, a, b);
    for (std::int64_t bit = 0; bit < bits; ++bit) {
      const auto is_set = [&](Z3_ast x) {
        Z3_ast low = keep(Z3_mk_mod(z3_, x, numeral(std::int64_t{2} << bit)));
        return keep(Z3_mk_ge(z3_, low, numeral(std::int64_t{1} << bit)));
      };
      Z3_ast common = binary(Z3_mk_and, is_set(a), is_set(b));
      total =
          binary(Z3_mk_sub, total, keep(Z3_mk_ite(z3_, common, numeral(std::int64_t{2} << bit), numeral(0))));
    }
    return total;
  }

  Z3_context z3_;
  Terms& terms_;
  Z3_sort integer_ = nullptr;
  std::vector<Z3_ast> kept_;
  std::unordered_map<Term, Z3_ast> encoded_;
  std::unordered_map<std::string, std::size_t> functions_;
  /// By effort.
  std::unordered_map<unsigned, Z3_solver> linear_;
  bool spoilt_ = false;
  Watchdog watchdog_;
};

Solver::Solver(SolverContext& context, Terms& terms, Deadline deadline)
    : context_(context), terms_(terms), deadline_(std::move(deadline)) {}

Solver::~Solver() = default;

Solver::Session& Solver::session() {
  if (!context_.state_) context_.state_ = std::make_unique<SolverContext::State>();
  if (!session_) session_ = std::make_unique<Session>(context_.state_->z3, terms_);
  return *session_;
}

Answer Solver::check(Term goal, unsigned effort, const TermList& watched) {
  if (deadline_.passed()) return {};
  Answer answer = session().check(goal, effort, watched, deadline_);
  if (session_->spoilt()) {
    session_.reset();
    context_.state_.reset();
  }
  return answer;
}

std::string Solver::to_smtlib(Term goal) { return session().to_smtlib(goal); }

std::string loaded_solver_version() { return fmt::format("{}.{}", z3_version().first, z3_version().second); }
std::string built_solver_version() { return TIRPROOF_Z3_VERSION; }

}  // namespace tirproof::detail::proof
