#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <iterator>
#include <limits>

#include "runtime/parallel.hpp"
#include "streaming/text_rows.hpp"

namespace pynmf {
namespace {

constexpr size_t piece_bytes = 1 << 15;
constexpr std::uint32_t whole_powers[] = {1,       10,        100,        1000,       10'000,
                                          100'000, 1'000'000, 10'000'000, 100'000'000};

// Appends the digits at `at` to `value`, eight at a time, and returns their count. It moves `at`
// past them, and reads up to seven bytes beyond the next character.
inline int read_digits(const char*& at, std::uint64_t& value) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t bytes = 0x0101010101010101;
  for (int total = 0;; total += 8) {
    std::uint64_t word;
    std::memcpy(&word, at, 8);
    word ^= '0' * bytes;
    const int count = std::countr_zero(((word + 118 * bytes) | word) & 128 * bytes) / 8;
    word = word << 4 * (8 - count) << 4 * (8 - count);  // Leading zeros replace what follows.
    word = (10 * word + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (100 * word + (word >> 16)) & 0x0000ffff0000ffff;
    value = value * whole_powers[count] + std::uint32_t(10000 * word + (word >> 32));
    at += count;
    if (count < 8) return total + count;
  }
}

// Reads 1 to 15 digits with at most one decimal mark, and moves `at` past them.
inline std::optional<double> short_number(const char*& at, char decimal) {
  std::uint64_t digits = 0;
  const int whole = read_digits(at, digits);
  const int fraction = decimal && *at == decimal ? read_digits(++at, digits) : 0;
  if (whole + fraction == 0 || whole + fraction > 15) return {};
  // Both integers are exact as doubles, so their quotient is correctly rounded.
  return double(std::int64_t(digits)) / powers_of_ten[fraction];
}

// Reads any number that starts with a digit and whose decimal mark is '.', and moves `at` past it.
std::optional<double> long_number([[maybe_unused]] const char*& at,
                                  [[maybe_unused]] const char* end) {
#ifdef __cpp_lib_to_chars
  if (*at < '0' || *at > '9') return {};
  double value = 0;
  const auto [stop, error] = std::from_chars(at, end, value);
  if (error == std::errc()) return at = stop, value;
#endif
  return {};
}

// With room for read_digits() at its end.
std::string padded(std::string_view text) {
  std::string copy(text.size() + 8, 0);
  text.copy(copy.data(), text.size());
  return copy;
}

// Walks over the cells of a text whose last character is '\n'.
class Cells {
 public:
  Cells(std::string_view text, char separator)
      : text_(padded(text)), at_(text_.data()), end_(at_ + text.size()), separator_(separator) {}

  bool done() const { return at_ == end_; }
  bool ended_line() const { return at_[-1] == '\n'; }
  Index quoted_line_ends() const { return quoted_line_ends_; }

  // Takes the next cell if it is a bare number, as most are.
  std::optional<double> next_number(char decimal) {
    const char* stop = at_;
    auto value = was_long_ ? std::nullopt : short_number(stop, decimal == separator_ ? 0 : decimal);
    if (!value || !ends_cell(*stop)) {
      if (decimal != '.' || !(value = long_number(stop = at_, end_)) || !ends_cell(*stop))
        return {};
      was_long_ = stop - at_ > 16;
    }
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
        quoted_line_ends_ += *at_ == '\n';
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

  const std::string text_;
  const char *at_, *end_;
  char separator_;
  bool was_long_ = false;  // The last number, and so most likely the next.
  std::string unquoted_;
  Index quoted_line_ends_ = 0;
};

std::optional<double> number(std::string_view cell, const TextFormat& format) {
  if (cell.empty() || cell == "NA" || cell == "NaN" || cell == "nan")
    return format.allow_missing ? std::optional(std::numeric_limits<double>::quiet_NaN())
                                : std::nullopt;
  char digits[72] = {};
  if (cell.size() > 64 || (format.decimal != '.' && cell.find('.') != cell.npos)) return {};
  const char* const end = std::replace_copy(cell.begin(), cell.end(), digits,
                                            format.decimal ? format.decimal : '.', '.');
  const char* stop = digits;
  auto value = short_number(stop, '.');
  if (!value || stop != end) value = long_number(stop = digits, end);
  return stop == end ? value : std::nullopt;
}

std::optional<TextRows> parse_piece(std::string_view text, const TextFormat& format) {
  TextRows rows;
  rows.numbers.reserve(text.size() / 8);
  Cells cells(text, format.separator);
  for (; !cells.done(); ++rows.lines) {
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
  rows.lines += cells.quoted_line_ends();
  return rows;
}

}  // namespace

std::optional<TextRows> parse_rows(std::string_view text, const TextFormat& format,
                                   const Execution& execution) {
  if (!text.ends_with('\n') || format.separator == '\n' || format.decimal == '\n') return {};
  // Within quotes, the end of a line need not be that of a row.
  const size_t reach = text.find('"') == text.npos ? piece_bytes : text.size();
  std::vector<std::string_view> texts;
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(texts.back().size()))
    texts.push_back(rest.substr(0, rest.find('\n', std::min(reach, rest.size() - 1)) + 1));
  const Index count = std::ssize(texts);
  std::vector<std::optional<TextRows>> pieces(count);
  parallel_for(execution, count, team_size(execution, count, 50.0 * text.size()),
               [&](Index piece, int) { pieces[piece] = parse_piece(texts[piece], format); });
  TextRows rows;
  size_t total = 0;
  for (const auto& piece : pieces) {
    if (!piece) return {};
    total += piece->numbers.size();
  }
  rows.numbers.reserve(total);
  for (auto& piece : pieces) {
    rows.numbers.insert(rows.numbers.end(), piece->numbers.begin(), piece->numbers.end());
    std::ranges::move(piece->texts, std::back_inserter(rows.texts));
    rows.lines += piece->lines;
  }
  return rows;
}

}  // namespace pynmf
