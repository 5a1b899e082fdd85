#include "streaming/text_rows.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <limits>

namespace pynmf {
namespace {

constexpr double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};  // All exact.

// Reads 1 to 15 digits with at most one decimal mark, and moves `at` past them. Another character
// must follow them in memory.
std::optional<double> short_number(const char*& at, char decimal) {
  std::uint64_t digits = 0;
  const auto run = [&] {
    const char* const first = at;
    for (; *at >= '0' && *at <= '9'; ++at) digits = 10 * digits + (*at - '0');
    return at - first;
  };
  const auto whole = run(), fraction = decimal && *at == decimal ? (++at, run()) : 0;
  if (whole + fraction == 0 || whole + fraction > 15) return {};
  // Both integers are exact as doubles, so their quotient is correctly rounded.
  return double(std::int64_t(digits)) / powers_of_ten[fraction];
}

std::optional<double> long_number(std::string_view cell, char decimal) {
#ifdef __cpp_lib_to_chars
  char digits[64];
  if (cell.size() > sizeof digits || cell[0] < '0' || cell[0] > '9') return {};
  if (decimal != '.') {
    if (cell.find('.') != cell.npos) return {};
    cell = {digits,
            std::replace_copy(cell.begin(), cell.end(), digits, decimal ? decimal : '.', '.')};
  }
  double value = 0;
  const auto [stop, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (error == std::errc() && stop == cell.data() + cell.size()) return value;
#endif
  return {};
}

// Walks over the cells of a text whose last character is '\n'.
class Cells {
 public:
  Cells(std::string_view text, char separator)
      : at_(text.data()), end_(at_ + text.size()), separator_(separator) {}

  bool done() const { return at_ == end_; }
  bool ended_line() const { return at_[-1] == '\n'; }

  // Takes the next cell if it is only digits and a decimal mark, as most are.
  std::optional<double> next_number(char decimal) {
    const char* stop = at_;
    auto value = short_number(stop, decimal == separator_ ? 0 : decimal);
    if (stop == at_ || !ends_cell(*stop)) return {};
    if (!value && !(value = long_number({at_, stop}, decimal))) return {};
    at_ = stop;
    end_cell();
    return value;
  }

  // The next cell, without its padding and quotes, until the next call. Nothing if it is malformed.
  std::optional<std::string_view> next() {
    skip_padding();
    std::string_view cell;
    if (*at_ == '"') {
      unquoted_.clear();
      for (++at_; *at_ != '"' || *++at_ == '"'; ++at_) {
        if (at_ + 1 == end_) return {};
        unquoted_ += *at_;
      }
      if (!ends_cell(*at_)) return {};
      cell = unquoted_;
    } else {
      const char* const first = at_;
      while (!ends_cell(*at_)) ++at_;
      cell = {first, at_};
    }
    end_cell();
    while (!cell.empty() && cell.back() == ' ') cell.remove_suffix(1);
    return cell;
  }

 private:
  bool ends_cell(char c) const {
    return c == separator_ || c == '\n' || (c == '\t' && separator_ == ' ');
  }
  void end_cell() {
    if (separator_ == ' ') skip_padding();
    if (separator_ != ' ' || *at_ == '\n') ++at_;
  }
  void skip_padding() {
    while (*at_ == ' ' || (*at_ == '\t' && separator_ == ' ')) ++at_;
  }

  const char *at_, *end_;
  char separator_;
  std::string unquoted_;
};

std::optional<double> number(std::string_view cell, const TextFormat& format) {
  if (cell.empty() || cell == "NA" || cell == "NaN" || cell == "nan")
    return format.allow_missing ? std::optional(std::numeric_limits<double>::quiet_NaN())
                                : std::nullopt;
  const char* stop = cell.data();
  const auto value = cell.size() > 16 ? std::nullopt : short_number(stop, format.decimal);
  return value && stop == cell.data() + cell.size() ? value : long_number(cell, format.decimal);
}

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

std::optional<TextRows> parse_rows(std::string_view text, const TextFormat& format) {
  if (!text.ends_with('\n') || format.separator == '\n' || format.decimal == '\n') return {};
  TextRows rows;
  for (Cells cells(text, format.separator); !cells.done();) {
    const size_t numbers = rows.numbers.size(), texts = rows.texts.size();
    size_t column = 0;
    bool blank = true, fits = true;
    do {
      const char kind = column < format.kinds.size() ? format.kinds[column] : 'e';
      ++column;
      if (const auto value = kind == 'n' ? cells.next_number(format.decimal) : std::nullopt) {
        rows.numbers.push_back(*value);
        blank = false;
        continue;
      }
      const auto cell = cells.next();
      if (!cell) return {};
      blank &= cell->find_first_not_of(" \t") == cell->npos;
      if (kind == 'n') {
        const auto value = number(*cell, format);
        fits &= value.has_value();
        rows.numbers.push_back(value.value_or(0));
      } else if (kind == 't') {
        rows.texts.emplace_back(*cell);
      } else {
        fits &= cell->empty();
      }
    } while (!cells.ended_line());
    if (blank) {
      rows.numbers.resize(numbers);
      rows.texts.resize(texts);
    } else if (!fits || format.kinds.find_first_not_of('e', column) != format.kinds.npos) {
      return {};
    }
  }
  return rows;
}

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
