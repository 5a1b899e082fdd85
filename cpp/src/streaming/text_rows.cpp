#include "streaming/text_rows.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <limits>

namespace pynmf {
namespace {

// Walks over the cells of a text whose last character is '\n'.
class Cells {
 public:
  Cells(std::string_view text, char separator)
      : at_(text.data()), end_(at_ + text.size()), separator_(separator) {}

  bool done() const { return at_ == end_; }
  bool ended_line() const { return at_[-1] == '\n'; }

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
    if (separator_ == ' ') skip_padding();
    if (separator_ != ' ' || *at_ == '\n') ++at_;
    while (!cell.empty() && cell.back() == ' ') cell.remove_suffix(1);
    return cell;
  }

 private:
  bool ends_cell(char c) const {
    return c == separator_ || c == '\n' || (c == '\t' && separator_ == ' ');
  }
  void skip_padding() {
    while (*at_ == ' ' || (*at_ == '\t' && separator_ == ' ')) ++at_;
  }

  const char *at_, *end_;
  char separator_;
  std::string unquoted_;
};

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

std::optional<double> number(std::string_view cell, const TextFormat& format) {
  if (cell.empty() || cell == "NA" || cell == "NaN" || cell == "nan")
    return format.allow_missing ? std::optional(std::numeric_limits<double>::quiet_NaN())
                                : std::nullopt;
  if (cell.size() > 15) return long_number(cell, format.decimal);
  // Both integers are exact as doubles, so their quotient is correctly rounded.
  std::int64_t digits = 0, divisor = 1;
  bool fraction = false;
  for (const char c : cell) {
    if (c >= '0' && c <= '9') {
      digits = 10 * digits + (c - '0');
      divisor *= fraction ? 10 : 1;
    } else if (c && c == format.decimal && !fraction && cell.size() > 1) {
      fraction = true;
    } else {
      return long_number(cell, format.decimal);
    }
  }
  return double(digits) / double(divisor);
}

}  // namespace

std::optional<TextRows> parse_rows(std::string_view text, const TextFormat& format) {
  if (!text.ends_with('\n') || format.separator == '\n') return {};
  TextRows rows;
  for (Cells cells(text, format.separator); !cells.done();) {
    const size_t numbers = rows.numbers.size(), texts = rows.texts.size();
    size_t column = 0;
    bool blank = true, fits = true;
    do {
      const auto cell = cells.next();
      if (!cell) return {};
      blank &= cell->find_first_not_of(" \t") == cell->npos;
      const char kind = column < format.kinds.size() ? format.kinds[column] : 'e';
      if (kind == 'n') {
        const auto value = number(*cell, format);
        fits &= value.has_value();
        rows.numbers.push_back(value.value_or(0));
      } else if (kind == 't') {
        rows.texts.emplace_back(*cell);
      } else {
        fits &= cell->empty();
      }
      ++column;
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

}  // namespace pynmf
