#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>

#include "streaming/text_rows.hpp"

namespace pynmf {
namespace {

// As printf's %.9g, with this decimal mark. Returns the end of what it wrote, in 24 bytes at most.
char* write_number(double value, char decimal, char* out) {
  if (value == 0 && !std::signbit(value)) return *out = '0', out + 1;
  if (std::isnan(value)) return std::copy_n("nan", 3, out);
  // The value has nine digits before the point when times 10^(8 - exponent). That is one rounding.
  // 1233 / 4096 is near the logarithm of 2.
  int exponent = value > 1e-13 && value < 1e8 ? std::ilogb(value) * 1233 >> 12 : 99;
  exponent += exponent < 8 && value * powers_of_ten[8 - exponent] >= 1e9;
  const double scaled = exponent > 8 ? 0 : value * powers_of_ten[8 - exponent];
  auto rounded = std::uint32_t(scaled + 0.5);
  if (scaled < 1e8 || rounded >= 1e9 || std::abs(scaled - rounded) > 0.5 - 1e-6) {
    char* const end = out + std::snprintf(out, 24, "%.9g", value);
    std::replace_if(out, end, [](char c) { return c == '.' || c == ','; }, decimal);
    return end;
  }
  char digits[9];
  for (int i = 9; i-- > 0; rounded /= 10) digits[i] = char('0' + rounded % 10);
  int count = 9;
  while (digits[count - 1] == '0') --count;
  const bool scientific = exponent < -4;
  const int whole = scientific ? 1 : std::max(exponent + 1, 0);
  out = whole ? std::copy_n(digits, whole, out) : (*out = '0', out + 1);
  if (count > whole) {
    *out++ = decimal;
    out = std::copy_n(digits + whole, count - whole,
                      std::fill_n(out, whole ? 0 : -exponent - 1, '0'));
  }
  if (scientific)
    for (const int c : {int('e'), int('-'), '0' - exponent / 10, '0' - exponent % 10})
      *out++ = char(c);
  return out;
}

}  // namespace

std::string format_rows(View<const double> rows, char separator, char decimal) {
  std::string text(rows.rows * rows.cols * 24, 0);
  char* out = text.data();
  for (Index i = 0; i < rows.rows; ++i) {
    for (Index j = 0; j < rows.cols; ++j) {
      out = write_number(rows(i, j), decimal, out);
      *out++ = j + 1 < rows.cols ? separator : '\n';
    }
  }
  text.resize(out - text.data());
  return text;
}

}  // namespace pynmf
