#include "models/weighted/gap_prior.hpp"

#include <cmath>
#include <numeric>
#include <optional>

#include "runtime/check.hpp"

namespace pynmf::weighted {
namespace {

struct Levels {
  std::vector<double> values;
  double lines = 0, weight = 0;  // How many lines have any weight, and its sum.
};

// For each line of a side, the level that makes level * profile match its known entries, in sum.
// With few entries it is drawn towards the `usual` level, by default that of the whole.
Levels levels(const Dataset& data, Side side, const std::vector<double>& profile,
              std::optional<double> usual, bool fill_empty, const Execution& execution) {
  const auto pass = Pass::on(data, {.rank = 2, .beta = 2});
  const Index count = pass->shape[side];
  // With these factors a multiplicative update sums m x, m and m profile.
  Matrix other(2, std::ssize(profile), 1), own(2, count);
  std::ranges::copy(profile, other.row(1));
  std::fill_n(own.row(0), count, 1);
  std::array parts{own, own};
  pass->run({.rule = Rule::split, .side = side, .parts = &parts}, own, other, execution);
  const double *const sums = parts[0].row(0), *const weights = parts[1].row(0),
                      *const expected = parts[1].row(1);
  const double whole = usual.value_or(std::reduce(sums, sums + count) /
                                      (std::reduce(expected, expected + count) + 1e-300));
  Levels out{std::vector<double>(count)};
  for (Index i = 0; i < count; ++i) {
    out.lines += weights[i] > 0, out.weight += weights[i];
    if (weights[i] == 0 && fill_empty) out.values[i] = whole;
    if (sums[i] > 0 && expected[i] > 0)
      out.values[i] =
          whole * std::pow(sums[i] / expected[i] / whole, weights[i] / (weights[i] + 1));
  }
  return out;
}

}  // namespace

bool visits_gaps(const Dataset& data) {
  const Observations& given = data.observations();
  const double stored = shape_of(stored_values(given.values))[1];
  return !stored_entries_suffice(given) ||
         double(data.layout().rows) * data.layout().cols <= 3 * stored + 1e5;
}

double largest_weight(const Dataset& data) {
  double product = 1;
  for (const double most : data.weight_maxima()) product *= most * unit_scale(most);
  return product;
}

Guessed guess_gaps(const Dataset& data, const Penalty& penalty, bool fit,
                   const Execution& execution) {
  if (fit ? !data.has_gaps() : penalty.gaps.profile.empty() || !data.observations().weighted())
    return {};
  const double scale = data.layout().scale;
  Levels along{penalty.gaps.profile};
  if (fit) {
    along = levels(data, columns, std::vector<double>(data.layout().rows, 1), {}, true, execution);
    for (double& level : along.values) level /= scale;
  }
  require_that(std::ssize(along.values) == data.layout().cols &&
                   std::ranges::all_of(along.values, nonnegative),
               "the prior on the gaps does not fit X");
  // The profile keeps its own scale, since new rows may be far brighter or fainter.
  const double own = unit_scale(std::ranges::max(along.values));
  std::vector<double> profile = along.values;
  for (double& level : profile) level *= own;
  // A precision matrix fills an empty row from its neighbours.
  Levels down = levels(data, rows, profile, scale / own, penalty.precision.empty(), execution);
  if (fit && along.weight >= (1 - 1e-9) * down.lines * along.lines * largest_weight(data))
    return {};
  return {std::move(along.values), {std::move(down.values), std::move(profile)}};
}

// A fit leaves less than the noise, since its unknowns can match a share of the entries. About half
// of those unknowns are zeros. The factors come from trials on ratings, digits, counts and faces.
double prior_weight(bool visited, double unexplained, double count, Index rank,
                    const Guess& guess) {
  const auto used = [&](Side side) {
    return double(std::ranges::count_if(guess[side], [](double x) { return x > 0; }));
  };
  const double entries = std::max(used(rows) * used(columns), count), known = count / entries,
               unknowns = rank * (used(rows) + used(columns));
  const double spare = std::max(0.05, 1 - unknowns / (2 * count));
  const double noise = std::clamp(unexplained / (spare * spare), 1e-12, 1.0);
  return noise * (visited ? 0.6 * known : 0.7 * (1 - known) * std::min(1.0, unknowns / entries));
}

}  // namespace pynmf::weighted
