#include "backends/runtime/detail/cuda_fiber.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <cstdint>

#include "support/error.h"

namespace tirproof::detail::simulator {

#ifdef __x86_64__

// swapcontext makes a system call for the signal mask, which costs many times what this switch does.
extern "C" void tirproof_switch_stack(void** save, void* resume);
extern "C" void tirproof_enter_fiber();
asm(R"(
  .pushsection .text
  .globl tirproof_switch_stack, tirproof_enter_fiber
  .hidden tirproof_switch_stack, tirproof_enter_fiber
tirproof_switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
tirproof_enter_fiber:
  mov %r12, %rdi
  call *%rbx
  .popsection
)");

void Fiber::start(std::span<std::byte> stack, void (*entry)(void*), void* argument) {
  // What tirproof_switch_stack pops, lowest address first.
  struct Frame {
    void* r15_to_r13[3];
    void* r12;
    void (*rbx)(void*);
    void* rbp;
    void (*return_address)();
  };
  auto* frame = reinterpret_cast<Frame*>(stack.data() + stack.size()) - 1;
  *frame = {.r12 = argument, .rbx = entry, .return_address = tirproof_enter_fiber};
  stack_pointer_ = frame;
}

void Fiber::switch_to(Fiber& other) { tirproof_switch_stack(&stack_pointer_, other.stack_pointer_); }

#else

void Fiber::start(std::span<std::byte> stack, void (*entry)(void*), void* argument) {
  getcontext(&context_);
  context_.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
  // glibc passes pointer-sized arguments whole.
  makecontext(&context_, reinterpret_cast<void (*)()>(entry), 1, argument);
}

void Fiber::switch_to(Fiber& other) { swapcontext(&context_, &other.context_); }

#endif

// A pitch that is an odd number of cache lines keeps the tops of the stacks in different cache sets.
Stacks::Stacks(std::size_t count, std::size_t bytes_each) : pitch_((bytes_each / 4096 + 1) * 4096 + 5 * 64) {
  const std::size_t bytes = count * pitch_;
  void* start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) {
    throw InputError(
        fmt::format("there is no memory for {} simulated threads of {} bytes each", count, pitch_));
  }
  madvise(start, bytes, MADV_NOHUGEPAGE);
  all_ = {static_cast<std::byte*>(start), bytes};
}

Stacks::~Stacks() { munmap(all_.data(), all_.size()); }

}  // namespace tirproof::detail::simulator
