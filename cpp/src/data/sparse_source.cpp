#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "data/entries.hpp"
#include "data/panel_source.hpp"
#include "data/sparse_kernels.hpp"
#include "linalg/elementwise.hpp"
#include "pynmf/sparse.hpp"
#include "runtime/check.hpp"
#include "runtime/parallel.hpp"

namespace pynmf {
namespace {

// Lines in the form that the kernels read.
template <class T>
struct Packed {
  explicit Packed(std::vector<Index> line_starts)
      : starts(std::move(line_starts)), places(starts.back() + lookahead), values(starts.back()) {
    std::fill_n(&places[starts.back()], lookahead, 0);
  }
  Index count() const { return Index(starts.size()) - 1; }
  Lines<T> lines(Index first, Index size) const {
    return {&starts[first], places.data(), values.data(), size};
  }

  std::vector<Index> starts;
  Buffer<std::int32_t> places;
  Buffer<T> values;
};

template <class T>
Packed<T> pack_lines(const SparseData& data, Index first, Index last, double scale,
                     const Execution& execution) {
  std::vector<Index> starts;
  for (Index line = first; line <= last; ++line)
    starts.push_back(line_start(data, line) - line_start(data, first));
  Packed<T> packed(std::move(starts));
  const double flops = memory_flops * packed.values.size() / (last - first);
  for_each_range(execution, last - first, flops, [&](Index begin, Index end) {
    Index at = packed.starts[begin];
    for_each_entry(data, first + begin, first + end,
                   begin == 0 && end == last - first ? execution : Execution{},
                   [&](Index, Index place, double value) {
                     packed.places[at] = std::int32_t(place);
                     packed.values[at++] = T(scale * value);
                   });
  });
  return packed;
}

// Calls body(part, first, last, execution) for `parts` runs of lines with about as many entries.
template <class Body>
void for_each_part(const SparseData& data, int parts, const Execution& execution,
                   const Body& body) {
  const Index lines = line_count(data);
  const auto edge = [&](Index part) {
    const Index entries = line_start(data, lines) * part / parts;
    const auto find = [&](auto starts) {
      return Index(std::ranges::lower_bound(starts, entries) - starts.begin());
    };
    return part == parts ? lines : std::visit(find, data.starts);
  };
  parallel_for(execution, parts, parts, [&](Index part, int thread) {
    body(part, edge(part), edge(part + 1), thread == 0 ? execution : Execution{});
  });
}

// As pack_lines, for the other axis: a counting sort, in which each thread counts its own lines.
template <class T>
Packed<T> pack_across(const SparseData& data, double scale, const Execution& execution) {
  const Index places = data.by_rows ? data.cols : data.rows,
              entries = line_start(data, line_count(data));
  const int parts = team_size(execution, entries / (4 * places), 4 * memory_flops * entries);
  std::vector<std::vector<Index>> next(parts);
  for_each_part(data, parts, execution,
                [&](Index part, Index first, Index last, const Execution& own) {
                  next[part].resize(places);
                  for_each_entry(data, first, last, own,
                                 [&](Index, Index place, double) { ++next[part][place]; });
                });
  std::vector<Index> starts(places + 1);
  for (Index place = 0, at = 0; place < places; starts[++place] = at)
    for (auto& own : next) at += std::exchange(own[place], at);
  Packed<T> packed(std::move(starts));
  for_each_part(
      data, parts, execution, [&](Index part, Index first, Index last, const Execution& own) {
        for_each_entry(data, first, last, own,
                       [&, at = next[part].data()](Index line, Index place, double value) {
                         packed.places[at[place]] = std::int32_t(line);
                         packed.values[at[place]++] = T(scale * value);
                       });
      });
  return packed;
}

// A dense matrix with a padded row for each column of `source`.
template <class T, class From>
Buffer<T> table_of(View<const From> source, const Execution& execution) {
  const Index stride = padded_rank<T>(source.rows);
  Buffer<T> table(source.cols * stride);
  for_each_range(execution, source.cols, 30.0 * stride, [&](Index first, Index last) {
    for (Index j = first; j < last; ++j)
      for (Index k = 0; k < stride; ++k)
        table[j * stride + k] = k < source.rows ? T(source(k, j)) : 0;
  });
  return table;
}

// Each line is a column. Panels are few, since each adds a whole table to the sums.
template <class T>
class SparseSource final : public PanelSource<T> {
  using Pass = typename PanelSource<T>::Pass;
  using Source::layout;
  static constexpr Index width = tile_width<T>;

 public:
  SparseSource(Packed<T> columns, Index rows, double scale, bool transposed, double density)
      : SparseSource(std::make_shared<const Packed<T>>(std::move(columns)), rows, scale, transposed,
                     density) {}

  SparseSource(std::shared_ptr<const Packed<T>> columns, Index rows, double scale, bool transposed,
               double density)
      : PanelSource<T>({rows, columns->count(), scale, density, std::numeric_limits<T>::epsilon(),
                        transposed}),
        shared_(std::move(columns)),
        columns_(*shared_) {
    const auto work_before = [&](Index tile) {
      return columns_.starts[std::min(layout.cols, tile * width)] + 8 * tile * width;
    };
    const Index tiles = this->tile_count(),
                share = std::max({work_before(tiles) / 32, 16 * rows, Index(4096)});
    for (Index tile = 1; tile <= tiles; ++tile)
      if (tile == tiles || work_before(tile) - work_before(edges_.back()) >= share)
        edges_.push_back(tile);
  }

  std::shared_ptr<Source> sample(const Sample& sample, const Execution& execution) override {
    const Index cols = this->sampled_layout(sample).cols;
    std::vector<Index> starts{0};
    for (const Index j : sample.columns)
      starts.push_back(starts.back() + columns_.starts[j + 1] - columns_.starts[j]);
    Packed<T> part(std::move(starts));
    for_each_range(execution, cols, 30.0 * part.values.size() / cols, [&](Index first, Index last) {
      for (Index j = first; j < last; ++j) {
        const T scale = T(sample.scales[j]);
        Index from = columns_.starts[sample.columns[j]];
        for (Index at = part.starts[j]; at < part.starts[j + 1]; ++at, ++from)
          part.places[at] = columns_.places[from], part.values[at] = columns_.values[from] * scale;
      }
    });
    return std::make_shared<SparseSource>(std::move(part), layout.rows, layout.scale,
                                          layout.transposed, layout.density);
  }

  std::shared_ptr<Source> twin(const Execution&) override {
    return std::make_shared<SparseSource>(shared_, layout.rows, layout.scale, layout.transposed,
                                          layout.density);
  }

  std::shared_ptr<Source> in_double() override {
    if (std::is_same_v<T, double>) return nullptr;
    Packed<double> wide(columns_.starts);
    std::copy_n(columns_.places.data(), columns_.values.size(), wide.places.data());
    std::copy_n(columns_.values.data(), columns_.values.size(), wide.values.data());
    return std::make_shared<SparseSource<double>>(std::move(wide), layout.rows, layout.scale,
                                                  layout.transposed, layout.density);
  }

 private:
  // Panels go in waves. Each thread adds to a table of its own, and then all add up the tables.
  void visit_panels(Pass& pass) override {
    const Index rank = pass.rank, stride = padded_rank<T>(rank), panels = Index(edges_.size()) - 1;
    const Buffer<T> left = table_of<T>(pass.left, pass.execution);
    const int threads = team_size(pass.execution, panels, this->flops(pass, layout.density));
    if (Index(tables_.size()) < threads) tables_.resize(threads);
    this->parts.begin(pass.total, false);
    for (Index first = 0; first < panels; first += threads) {
      const Index count = std::min<Index>(threads, panels - first);
      parallel_for(pass.execution, count, threads, [&](Index task, int thread) {
        visit_panel(pass, first + task, left.data(), tables_[task], thread == 0);
      });
      for_each_range(pass.execution, layout.rows, 30.0 * count * rank, [&](Index begin, Index end) {
        for (Index top = begin; top < end; top += 64)
          for (Index task = 0; task < count; ++task)
            for (Index k = 0; k < rank; ++k)
              for (Index i = top; i < std::min(end, top + 64); ++i)
                pass.total.cross(k, i) += tables_[task][i * stride + k];
      });
    }
  }

  // Leaves X H' at the start of `table`.
  void visit_panel(Pass& pass, Index panel, const T* left, Buffer<T>& table, bool polls) {
    const FlushSubnormals flush;
    const auto& products = kernels<SparseKernels<T>>();
    const auto& copy = kernels<PackKernels<T, T>>();
    const Index rank = pass.rank, stride = padded_rank<T>(rank);
    const Index table_size = ceil_div(stride * layout.rows, width) * width;
    T* const cross = table.reserve(table_size + (stride + 3 * rank) * width);
    T *const own = cross + table_size, *const target = own + stride * width;
    std::fill(cross, target, 0);
    Sums sums = this->parts.blank();
    for (Index tile = edges_[panel]; tile < edges_[panel + 1]; ++tile) {
      if (polls) pass.execution.poll();
      const Lines<T> lines =
          columns_.lines(tile * width, std::min(width, layout.cols - tile * width));
      const View<T> by_component{own, rank, lines.count, 1, stride};
      if (pass.left.rows > 0) {
        products.gather(lines, left, own, rank);
        copy.pack(by_component, 1, target);
      }
      this->update(pass, tile, 1, target, target + rank * width);
      const Tiles<T> basis = this->candidate(pass, tile, 1);
      this->add_own_sums(basis, sums);
      copy.unpack(basis.data, by_component);
      products.scatter(lines, own, cross, rank);
      if (pass.step.want_norms)
        for (Index at = lines.starts[0]; at < lines.starts[lines.count]; ++at)
          sums.norms[lines.places[at]] += double(lines.values[at]) * lines.values[at];
    }
    this->parts.add(panel, std::move(sums));
  }

  const std::shared_ptr<const Packed<T>> shared_;
  const Packed<T>& columns_;
  std::vector<Index> edges_{0};  // The first tile of each panel, and the end of the last.
  std::vector<Buffer<T>> tables_;
};

}  // namespace

Survey survey(const SparseData& data, const Execution& execution) {
  constexpr Index most = std::numeric_limits<std::int32_t>::max();
  require_that(data.rows > 0 && data.cols > 0 && data.rows <= most && data.cols <= most,
               "a sparse X must have from 1 to 2^31 - 1 rows, and as many columns at most");
  const auto size = [](const auto& any) {
    return std::visit([](auto span) { return Index(span.size()); }, any);
  };
  require_that(
      size(data.starts) == line_count(data) + 1 && line_start(data, 0) == 0 &&
          std::visit([](auto starts) { return std::ranges::is_sorted(starts); }, data.starts) &&
          line_start(data, line_count(data)) <= std::min(size(data.indices), size(data.values)),
      "the sparse X is damaged: its index pointers do not fit its entries");
  const Index places = data.by_rows ? data.cols : data.rows;
  const auto scan = [&](Index first, Index last, const Execution& own) {
    Survey found;
    for_each_entry(data, first, last, own, [&](Index line, Index place, double value) {
      require_that(place >= 0 && place < places,
                   "the sparse X is damaged: an index is out of range");
      found.nonzeros += value > 0;
      if (value >= 0 && value <= found.maximum) return;
      if (!(value >= 0 && std::isfinite(value)))
        reject_entry(value, data.by_rows ? line : place, data.by_rows ? place : line);
      found.maximum = value;
    });
    return found;
  };
  std::vector<Survey> parts(
      team_size(execution, line_count(data), memory_flops * line_start(data, line_count(data))));
  try {
    for_each_part(data, int(parts.size()), execution,
                  [&](Index part, Index first, Index last, const Execution& own) {
                    parts[part] = scan(first, last, own);
                  });
  } catch (const std::invalid_argument&) {
    scan(0, line_count(data), execution);  // So that the error names the first bad entry.
  }
  Survey whole;
  for (const Survey& part : parts)
    whole = {std::max(whole.maximum, part.maximum), whole.nonzeros + part.nonzeros};
  return whole;
}

std::shared_ptr<Source> sparse_source(const SparseData& data, double scale, bool transpose,
                                      const Execution& execution) {
  return std::visit(
      [&]<class T>(std::span<const T>) -> std::shared_ptr<Source> {
        Packed<T> columns = data.by_rows == transpose
                                ? pack_lines<T>(data, 0, line_count(data), scale, execution)
                                : pack_across<T>(data, scale, execution);
        const auto counted = [values = columns.values.data()](Index at) {
          return double(values[at] > 0);
        };
        const Index nonzeros = Index(sum_of(columns.values.size(), execution, counted));
        return std::make_shared<SparseSource<T>>(
            std::move(columns), transpose ? data.cols : data.rows, scale, transpose,
            planning_density(nonzeros, data.rows, data.cols));
      },
      data.values);
}

Matrix project(const SparseData& data, double scale, View<const double> basis,
               const Execution& execution) {
  require_that(basis.rows > 0 && basis.cols == data.cols,
               "the basis must have as many columns as X");
  constexpr Index group = 256;
  const auto& products = kernels<SparseKernels<double>>();
  const Index rank = basis.rows, stride = padded_rank<double>(rank), lines = line_count(data),
              groups = ceil_div(lines, group);
  const Buffer<double> table = table_of<double>(basis, execution), sums(data.rows * stride);
  if (!data.by_rows) std::fill_n(sums.data(), sums.size(), 0);
  // Columns all add to the same rows, so they take turns.
  const int threads =
      data.by_rows ? team_size(execution, groups, entry_cost * rank * line_start(data, lines)) : 1;
  parallel_for(execution, groups, threads, [&](Index task, int) {
    const Index first = task * group;
    const auto packed = pack_lines<double>(data, first, std::min(lines, first + group), scale, {1});
    if (data.by_rows)
      products.gather(packed.lines(0, packed.count()), table.data(), &sums[first * stride], rank);
    else
      products.scatter(packed.lines(0, packed.count()), &table[first * stride], sums.data(), rank);
  });
  return copied({sums.data(), rank, data.rows, 1, stride}, execution);
}

}  // namespace pynmf
