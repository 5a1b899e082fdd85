// Between blocks of delimited text, with every cell written plainly, and rows of numbers.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pynmf/runtime.hpp"
#include "pynmf/view.hpp"

namespace pynmf {

inline constexpr double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                           1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                           1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};  // All exact.

struct TextFormat {
  std::string kinds;           // For each column, 'n' for numbers, 't' for text or 'e' for empty.
  char separator = ',';        // A space stands for any run of spaces and tabs.
  char decimal = '.';          // With 0, numbers have no fraction.
  bool allow_missing = false;  // Whether an empty cell, NA or NaN is read as NaN.
};

struct TextRows {
  std::vector<double> numbers;     // Row after row, correctly rounded, finite and nonnegative.
  std::vector<std::string> texts;  // Likewise.
  Index lines = 0;                 // Of the text.
};

// Lines end in '\n', and those with only empty cells are passed over. Returns nothing if any
// other line does not fit the format.
std::optional<TextRows> parse_rows(std::string_view text, const TextFormat& format,
                                   const Execution& execution);

// A line for each row, with nine significant digits.
std::string format_rows(View<const double> rows, char separator, char decimal);

}  // namespace pynmf
