// Dot-product instructions multiply the narrow elements of two 32-bit words, and add the products to a third.
// In a program that is a loop over one word's elements, inside a vectorized loop:
//
//     for lane in T.vectorized(16):
//         for r in range(4):
//             C[lane] = C[lane] + T.Cast("int32", A[k * 4 + r]) * T.Cast("int32", B[k, lane, r])
//
// Such a loop stays a loop through the passes, and so in the form that is proved, as does one that copies the
// elements of a word. Only then do they become the calls below.
#pragma once

#include <string_view>

#include "backends/llvm/target.h"
#include "ir/core/function.h"

namespace tirproof::detail::cpu {

/// (load): the word that starts at that element.
constexpr std::string_view kLoadWord = "tirproof.load_word";
/// (load, word)
constexpr std::string_view kStoreWord = "tirproof.store_word";
/// (sum, word, word, zero, zero), where the zeros have the types of the words' elements.
constexpr std::string_view kDotWords = "tirproof.dot_words";
/// (value): its sum over the lanes.
constexpr std::string_view kSumLanes = "tirproof.sum_lanes";

/// The annotation of a loop over a word, which no pass unrolls or splits.
constexpr std::string_view kOverWord = "tirproof.over_word";
bool is_over_word(const Stmt& stmt);

/// Annotates the loops over words. Which sums of bfloat16 are among them does not depend on the target.
Stmt mark_loops_over_words(const Stmt& body);

/// Turns the loops over words of a flattened function into calls.
Stmt select_dot_products(const Function& flat, const Target& target);

}  // namespace tirproof::detail::cpu
