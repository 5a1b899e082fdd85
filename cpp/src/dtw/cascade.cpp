#include "dtw/cascade.hpp"

#include <limits>

#include "dtw/series.hpp"

namespace pynmf::warping {

std::vector<Index> segment_edges(Index length, double density) {
  const Index inner = std::max<Index>(length - 2, 0);
  const Index count = std::min(inner, Index(density * std::sqrt(double(length))));
  std::vector<Index> edges{0, 1};
  for (Index segment = 1; segment <= count; ++segment) edges.push_back(1 + inner * segment / count);
  if (length > 1) edges.push_back(length);
  return edges;
}

template <class T>
View<const T> contiguous(View<const T> series, Buffer<T>& copy) {
  if (series.row_stride == series.cols && (series.col_stride == 1 || series.cols == 1))
    return series;
  const View<T> out{copy.reserve(series.rows * series.cols), series.rows, series.cols};
  for (Index i = 0; i < series.rows; ++i)
    for (Index k = 0; k < series.cols; ++k) out(i, k) = series(i, k);
  return out;
}

template <class T>
Cascade<T>::Cascade(Index dims, const std::vector<Index>& lengths, const DtwOptions& options)
    : lengths_(lengths),
      options_(options),
      metric_(make_problem<T>(dims, options).metric),
      kernels_(kernels<BoundKernels<T>>()),
      lanes_(dims, options) {}

// Finds the box around the frames of the query that each frame of any candidate can meet.
template <class T>
void Cascade<T>::set_query(View<const T> query) {
  const Index rows = query.rows, dims = query.cols, cols = lengths_.back();
  query_ = contiguous(query, query_memory_);
  const double terms = double(rows + cols) * double(dims) + 8;
  slack_ = std::exp(4 * terms * std::numeric_limits<T>::epsilon());
  lower_.assign(cols * dims, -infinity<T>);
  upper_.assign(cols * dims, infinity<T>);
  if (!is_symmetric(options_)) return;  // A path may skip frames of the candidate.
  if (rows != Index(first_.size())) join_windows(rows);
  for (Index k = 0; k < dims; ++k) {
    slide(query.block(0, k, rows, 1), &lower_[k], dims, std::less<T>());
    slide(query.block(0, k, rows, 1), &upper_[k], dims, std::greater<T>());
    // Every path holds the corner cells.
    lower_[k] = upper_[k] = query(0, k);
    lower_[(cols - 1) * dims + k] = upper_[(cols - 1) * dims + k] = query(rows - 1, k);
  }
}

template <class T>
void Cascade<T>::join_windows(Index rows) {
  first_.assign(rows, max_length);
  last_.assign(rows, 0);
  for (const Index cols : lengths_) {
    const Window window(rows, cols, options_);
    for (Index i = 0; i < rows; ++i) {
      first_[i] = std::min(first_[i], window.first(i));
      last_[i] = std::max(last_[i], window.last(i));
    }
  }
}

// For each column, the best of the values whose rows hold it.
template <class T>
template <class Better>
void Cascade<T>::slide(View<const T> values, T* out, Index stride, Better better) {
  contenders_.resize(values.rows);
  Index front = 0, back = 0;
  for (Index i = 0, j = 0; j < lengths_.back(); ++j) {
    for (; i < values.rows && first_[i] <= j; ++i) {
      while (back > front && !better(values(contenders_[back - 1], 0), values(i, 0))) --back;
      contenders_[back++] = i;
    }
    while (front < back && last_[contenders_[front]] < j) ++front;
    if (front < back) out[j * stride] = values(contenders_[front], 0);
  }
}

// An error is relative to the candidate's values, which exceed the query's by their distance at
// most. The margin allows for the first part, and the trust for the second.
template <class T>
Allowance Cascade<T>::allowance(double error) const {
  return {error * largest_magnitude(query_),
          std::max(1 - 2 * error * std::sqrt(double(lower_.size())), 0.0)};
}

template <class T>
template <class U>
std::vector<MeanBox<U>> Cascade<T>::mean_boxes(const std::vector<Index>& edges,
                                               double error) const {
  const Index dims = query_.cols;
  const auto [margin, trust] = allowance(error);
  std::vector<MeanBox<U>> boxes;
  for (std::size_t segment = 0; segment + 1 < edges.size(); ++segment) {
    const double length = double(edges[segment + 1] - edges[segment]), share = 1 / length;
    const double weight = metric_ == DtwMetric::euclidean ? length * length : length;
    for (Index k = 0; k < dims; ++k) {
      double lower = -margin, upper = margin;
      for (Index j = edges[segment]; j < edges[segment + 1]; ++j)
        lower += share * lower_[j * dims + k], upper += share * upper_[j * dims + k];
      boxes.push_back({U(lower), U(upper), U(trust * weight)});
    }
  }
  return boxes;
}

// With equal lengths the band is symmetric, so the rows that hold a column are the columns of that
// row.
template <class T>
std::vector<Peak> Cascade<T>::peaks(Index k, double error) {
  const Index rows = query_.rows, dims = query_.cols;
  const auto [margin, trust] = allowance(error);
  std::vector<Peak> found;
  std::vector<T> sides(rows), floors(rows);
  for (const T sign : {1, -1}) {
    for (Index j = 0; j < rows; ++j) sides[j] = sign * (sign > 0 ? lower_ : upper_)[j * dims + k];
    sides.front() = sides.back() = -infinity<T>;  // Only the corner cells are charged to them.
    slide({sides.data(), rows, 1}, floors.data(), 1, std::greater<T>());
    for (Index i = 1; i < rows - 1; ++i)
      if (const double level = sign * query_(i, k); level > floors[i])
        found.push_back({i, sign, level - margin, level - floors[i], trust});
  }
  std::ranges::sort(found, std::greater(), &Peak::height);
  return found;
}

template <class T>
T Cascade<T>::limit(double distance) const {
  distance = std::max(distance, 2 * least_safe<T>);
  // A cell that is dear may still decide which end is chosen.
  if (distance * slack_ > most_safe<T> / 2 || normalises_ends(options_)) return infinity<T>;
  return T(slack_ * (options_.metric == DtwMetric::squared ? distance * distance : distance));
}

// The lowest bounds go first, since they are likely to lower the limit. A full sort would take
// longer than most candidates do, and would part neighbours, which prune alike.
template <class T>
void Cascade<T>::run(std::vector<Neighbour>& queue, Candidates<T>& candidates,
                     const Execution& execution) {
  for (std::size_t count = 2 * lanes_.count(); !queue.empty(); count *= 8) {
    // A sample gives a bound that about `count` entries are within.
    double sample[64], cut = infinity<double>;
    if (2 * count < queue.size()) {
      const std::size_t size = std::min(std::size(sample), queue.size()),
                        rank = count * size / queue.size();
      for (std::size_t i = 0; i < size; ++i) sample[i] = queue[i * queue.size() / size].first;
      std::nth_element(sample, sample + rank, sample + size);
      cut = sample[rank];
    }
    examine(queue, cut, candidates, execution);
    const T limit = this->limit(candidates.worst());
    std::erase_if(queue,
                  [&](Neighbour entry) { return entry.first <= cut || entry.first > limit; });
  }
}

// Whether both bounds leave a candidate in. Keeps its second boxes for the lane.
template <class T>
bool Cascade<T>::admits(View<const T> candidate, T limit, std::size_t lane) {
  if (limit == infinity<T> || !is_symmetric(options_)) return true;
  const Envelope<T> envelope{lower_.data(), upper_.data()};
  const T first =
      kernels_.total(candidate.data, candidate.rows * candidate.cols, envelope, metric_);
  if (first > limit || !has_second_pass()) return first <= limit;
  const Reach reach(query_.rows, candidate.rows, options_.radius);
  T* memory =
      box_memory_[lane].reserve(2 * ((query_.rows + reach.diagonals()) * query_.cols + max_lanes));
  second_boxes_[lane] =
      kernels_.second_boxes(query_.rows, candidate, envelope, reach.below, reach.above, memory);
  const Index size = query_.rows * query_.cols;
  return first + kernels_.total(query_.data, size, second_boxes_[lane], metric_) <= limit;
}

// Lengths of differences do not add up as their squares and absolute values do.
template <class T>
bool Cascade<T>::has_second_pass() const {
  return is_symmetric(options_) && metric_ != DtwMetric::euclidean;
}

// Takes the entries whose bounds are within `cut`.
template <class T>
void Cascade<T>::examine(std::span<const Neighbour> entries, double cut, Candidates<T>& candidates,
                         const Execution& execution) {
  const std::size_t lanes = lanes_.count();
  for (auto next = entries.begin(); next != entries.end();) {
    const T limit = this->limit(candidates.worst());
    View<const T> members[max_lanes];
    Index indices[max_lanes];
    std::size_t count = 0;
    for (; count < lanes && next != entries.end(); ++next) {
      if (next->first > std::min<double>(cut, limit)) continue;
      if ((unpolled_ += lower_.size()) > 1 << 16) execution.poll(), unpolled_ = 0;
      members[count] = candidates.fetch(next->second, member_memory_[count]);
      if (admits(members[count], limit, count)) indices[count++] = next->second;
    }
    if (count == 0) break;
    double distances[max_lanes];
    lanes_.assign({members, count});
    lanes_.warp(
        query_, distances, execution,
        {limit, {lower_.data(), upper_.data()}, has_second_pass() ? second_boxes_ : nullptr});
    for (std::size_t lane = 0; lane < count; ++lane)
      candidates.offer({distances[lane], indices[lane]});
  }
}

template View<const float> contiguous(View<const float>, Buffer<float>&);
template View<const double> contiguous(View<const double>, Buffer<double>&);
template class Cascade<float>;
template class Cascade<double>;
template std::vector<MeanBox<float>> Cascade<float>::mean_boxes(const std::vector<Index>&,
                                                                double) const;
template std::vector<MeanBox<double>> Cascade<float>::mean_boxes(const std::vector<Index>&,
                                                                 double) const;
template std::vector<MeanBox<double>> Cascade<double>::mean_boxes(const std::vector<Index>&,
                                                                  double) const;

}  // namespace pynmf::warping
