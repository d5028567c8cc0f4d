#include "harness/sweep/generators.h"

#include <ostream>

#include "harness/sweep/detail/case_runner.h"
#include "harness/sweep/detail/schedules/generators.h"
#include "harness/sweep/detail/schedules/valid_shapes.h"
#include "schedule/trace.h"

namespace tirproof {

using namespace detail::sweep;

rc::Gen<TestProgram> gen::programs(const std::string& workload, const std::vector<std::string>& sizes,
                                   const std::filesystem::path& corpora) {
  SweptProgram program = load_program(workload, {}, corpora);
  const Sizes known = prepare_program(program, sizes, /*wide=*/true);
  const auto smaller = [](const TestProgram& drawn) {
    return rc::seq::mapMaybe(rc::seq::fromContainer(smaller_shapes(drawn.sizes(), drawn.sized().program())),
                             [drawn](const Sizes& shape) -> rc::Maybe<TestProgram> {
                               if (why_invalid(drawn.sized().program(), shape)) return rc::Nothing;
                               return TestProgram({drawn.sized().program(), shape, 0});
                             });
  };
  return [=](const rc::Random& random, int) {
    const std::uint64_t seed = rc::Random(random).next();
    const auto draw = [&](int attempt) { return draw_shape(program, true, seed, 0, attempt); };
    return rc::shrinkable::shrinkRecur(TestProgram(draw_valid_shape(program, draw, known, 0).sized), smaller);
  };
}

rc::Gen<Schedule> gen::schedules(const TestProgram& program, ScheduleKind kind) {
  using Actions = std::vector<Action>;
  const auto runner = std::make_shared<CaseRunner>(CaseOptions{});
  const auto perform = [=](const Actions& actions) {
    Schedule schedule = runner->schedule(program.sized(), {.actions = actions}).schedule.value();
    schedule.set_check({});
    return schedule;
  };
  const auto is_of_kind = [=](const Actions& actions) {
    return !kind.proved ||
           runner->prove(program.sized(), perform(actions).function()).outcome == Outcome::Proved;
  };
  const auto smaller = [=](const Actions& actions) {
    return rc::seq::filter(rc::seq::fromContainer(fewer_actions(actions)), is_of_kind);
  };
  return [=](const rc::Random& random, int) {
    constexpr int kMostTries = 100;
    const PlanOptions options{.gpu_percent = kind.gpu ? 100 : 0, .illegal_percent = kind.proved ? 0 : 100};
    for (int index = 0; index < kMostTries; ++index) {
      const Plan plan = draw_plan({&program.sized().program(), 1}, options, rc::Random(random).next(), index);
      const Actions actions = generate_schedule(plan, program.sized(), /*for_tvm=*/false).actions();
      if (is_of_kind(actions))
        return rc::shrinkable::map(rc::shrinkable::shrinkRecur(actions, smaller), perform);
    }
    throw rc::GenerationFailure("no random schedule of " + program.workload() + " is proved");
  };
}

void showValue(const TestProgram& program, std::ostream& out) {
  out << program.workload() << ' ' << program.sized().program().shape_text(program.sizes());
}

void showValue(const Schedule& schedule, std::ostream& out) {
  for (const Step& step : schedule.steps()) out << step.text << '\n';
}

}  // namespace tirproof
