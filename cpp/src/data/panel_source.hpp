// What every in-process source shares: the basis in tiles, and the fused pass over panels.
#pragma once

#include <map>
#include <mutex>

#include "data/basis_kernels.hpp"
#include "pynmf/source.hpp"
#include "runtime/memory.hpp"

namespace pynmf {

// Adds up the panels' sums in the order of the panels, whichever finishes first. So the thread
// count changes no bit, and only a few partial sums exist at a time.
class OrderedSums {
 public:
  // Starts afresh. Without `with_cross`, the parts leave H X' to the caller.
  void begin(Sums& total, bool with_cross);
  Sums blank();
  void add(Index panel, Sums sums);

 private:
  std::mutex adding_, lending_;
  Sums* total_ = nullptr;
  bool with_cross_ = true;
  Index next_ = 0;
  std::map<Index, Sums> waiting_;
  std::vector<Sums> spare_;  // All zeros. They are kept from pass to pass.
};

// A subclass cuts its columns into panels of whole tiles. For each panel it computes left X, calls
// update() on the tiles, and adds H X' to the sums while the panel is still in cache.
template <class T>
class PanelSource : public Source {
 public:
  using Source::Source;
  Sums pass(const BasisStep& step, const Execution& execution) final;
  void accept() final;
  void write_basis(View<const double> basis, const std::vector<double>& scales) final;
  Matrix read_basis() final;

 protected:
  // One pass, with the step's numbers in the precision T.
  struct Pass {
    const BasisStep& step;
    const Execution& execution;
    Index rank;
    View<const T> left;  // Has no rows if the rule needs no product.
    TileStep<T> tile_step;
    Sums total;  // Of its Gram matrix, only the lower triangle counts.
  };

  // Visits every panel, on any threads. It fills pass.total, as a rule through `parts`.
  virtual void visit_panels(Pass& pass) = 0;

  // Makes `count` tiles of the candidate, from tile `first`. `targets` holds as many tiles of
  // left X, and `work` has room for two.
  void update(const Pass& pass, Index first, Index count, T* targets, T* work);
  Tiles<T> candidate(const Pass& pass, Index first, Index count) const {
    return {&candidate_[first * pass.rank * tile_width<T>], pass.rank, count};
  }
  // Adds the Gram matrix and the totals of some of the candidate's tiles.
  static void add_own_sums(Tiles<T> basis, Sums& sums);

  // The floating-point operations in a pass.
  double flops(const Pass& pass, double density) const;
  // Checks the sample.
  Layout sampled_layout(const Sample& sample) const;
  Index tile_count() const { return ceil_div(layout.cols, tile_width<T>); }

  OrderedSums parts;

 private:
  // Calls body(begin, end) for the columns of runs of whole tiles, on the threads of the last pass.
  void for_each_stretch(const std::function<void(Index, Index)>& body) const;

  int threads_ = 1;
  Buffer<T> accepted_, candidate_, plain_;
  Index accepted_rank_ = 0, candidate_rank_ = 0, plain_rank_ = 0;
};

}  // namespace pynmf
