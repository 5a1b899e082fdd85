// The solvers beyond nmf.hpp.
#include <algorithm>
#include <numeric>

#include "testing.hpp"

namespace pynmf::testing {
namespace {

bool descends(const std::vector<double>& history, double tolerance) {
  for (size_t i = 1; i < history.size(); ++i)
    if (!(history[i] <= history[i - 1] * (1 + tolerance))) return false;
  return history.size() > 1 && history.back() < history.front();
}

// The entries over 170, as a dense and as a CSR matrix.
struct Sparse {
  Sparse(Index rows, Index cols) : dense(Random<double>(rows, cols).view()) {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols; ++j) {
        if (dense(i, j) <= 170) dense(i, j) = 0;
        if (dense(i, j) == 0) continue;
        indices.push_back(std::int32_t(j));
        values.push_back(dense(i, j));
      }
      starts.push_back(Index(values.size()));
    }
  }
  View<const double> view() const { return dense.view(); }

  Matrix dense;
  std::vector<std::int64_t> starts{0};
  std::vector<std::int32_t> indices;
  std::vector<double> values;
};

}  // namespace

TEST(a_penalty_of_ones_own_serves_every_loss) {
  struct Logarithmic final : CoefficientPenalty {
    double value(const Matrix& u, std::span<const double> sizes) const override {
      double sum = 0;
      for (Index i = 0; i < u.size(); ++i)
        sum += 0.1 * sizes[i % u.cols()] * std::log1p(u.data()[i]);
      return sum;
    }
    Matrix slopes(const Matrix& u, std::span<const double> sizes) const override {
      Matrix out = u;
      for (Index i = 0; i < u.size(); ++i)
        out.data()[i] = 0.05 * sizes[i % u.cols()] / (1 + u.data()[i]);
      return out;
    }
  };
  const Sparse x(19, 67);
  const auto total = [](const Matrix& w) { return std::reduce(w.data(), w.data() + w.size()); };
  for (const double beta : {2, 1}) {
    const Observations data{.values = x.view(), .beta = beta};
    const Options options{.rank = 5, .penalty = {.extra = std::make_shared<Logarithmic>()}};
    const Factorization fit = factorize(data, options, 10);
    CHECK(descends(fit.history, 0));
    CHECK(total(fit.coefficients) < 0.999 * total(encode(data, fit.basis.view())));
  }
}

TEST(the_whole_image_solver_has_a_default_start) {
  const Random<double> x(23, 30);
  for (const bool signed_basis : {false, true}) {
    const double spatial = signed_basis ? 0 : 0.1;
    WholeImageSolver solver(
        x.view(), {.signed_basis = signed_basis, .spatial = spatial, .image_width = 6, .rank = 4});
    solver.start();
    CHECK(solver.advance(500) && descends(solver.history(), 1e-12));
  }
}

TEST(a_sparse_fit_equals_the_dense_one) {
  const Sparse x(19, 67);
  const std::vector<std::int32_t> starts(x.starts.begin(), x.starts.end());
  const SparseData data{19, 67, true, starts, x.indices, x.values};
  const Random<double> w(19, 5, 1), h(5, 67, 2);
  const auto fit = [&](Solver solver) {
    solver.start_from(w.view(), h.view());
    solver.advance(4);
    return solver.objective();
  };
  const Options options{.rank = 5, .method = Method::mu, .tol = 0};
  const double expected = fit({x.view(), options});
  CHECK(close(fit({sparse_source(data, unit_scale(survey(data, {}).maximum), false), options}),
              expected, 1e-9));
}

TEST(a_sparse_kullback_leibler_fit_equals_the_dense_one) {
  const Sparse x(19, 67);
  const Random<double> w(19, 5, 1), h(5, 67, 2);
  const auto fit = [&](weighted::Entries values) {
    weighted::Solver solver({.values = values, .beta = 1},
                            {.rank = 5, .method = Method::mu, .tol = 0});
    solver.start_from(w.view(), h.view());
    solver.advance(4);
    return solver.objective();
  };
  const SparseData stored{19, 67, true, x.starts, x.indices, x.values};
  CHECK(close(fit(stored), fit(Data(x.view())), 1e-6));
}

TEST(weighted_fits_descend_on_the_beta_divergence) {
  const Random<float> x(13, 35), weights(13, 35, 3);
  const Random<double> w(13, 3, 1), h(3, 35, 2);
  for (const double beta : {0.5, 1.5, 2.0, 3.0})
    for (const Method method : {Method::cd, Method::mu}) {
      weighted::Solver solver({Data(x.backwards()), {Data(weights.view())}, beta},
                              {.rank = 3, .method = method, .tol = 0});
      solver.start_from(w.view(), h.view());
      solver.advance(4);
      const Matrix left = solver.coefficients(), right = solver.basis();
      double loss = 0;
      for (Index i = 0; i < 13; ++i)
        for (Index j = 0; j < 35; ++j) {
          double y = 0;
          for (Index k = 0; k < 3; ++k) y += left(i, k) * right(k, j);
          const double value = x.backwards()(i, j);
          loss += 2 * weights.view()(i, j) / (beta * (beta - 1)) *
                  (std::pow(value, beta) + (beta - 1) * std::pow(y, beta) -
                   beta * value * std::pow(y, beta - 1));
        }
      CHECK(descends(solver.history(), 1e-5) && close(solver.objective(), loss, 1e-3));
    }
}

TEST(the_time_warped_fit_descends_and_keeps_a_whole_path) {
  const Random<double> a(11, 37, 1), b(17, 37, 2);
  const WarpPath path = dtw(a.view(), b.backwards()).path;
  for (const Method method : {Method::cd, Method::mu}) {
    const auto fit =
        factorize_warped(a.view(), b.backwards(), path, {.rank = 3, .method = method, .tol = 0}, 5);
    CHECK(descends(fit.history, 1e-9));
    CHECK(fit.path.front() == path.front() && fit.path.back() == path.back());
  }
  CHECK_THROWS(std::invalid_argument, factorize_warped(a.view(), b.view(), {{0, 0}, {10, 99}}, {}));
  CHECK_THROWS(Cancelled, factorize_warped(a.view(), b.view(), path, {}, 5, cancelled));
}

TEST(a_group_is_searched_and_fitted_on_one_clock) {
  const Random<double> a(40, 12, 1);
  const View<const double> all = a.view(), part = all.block(10, 0, 20, 12);
  const auto footage = [](View<const double> rows) {
    return Footage{{Frames<const double>{rows.block(0, 0, 1, 12), rows.rows, rows.row_stride}},
                   false};
  };
  WarpSearch pair({footage(all), footage(part)});
  const FrameRange found = pair.narrow();
  CHECK(found.first == 10 && found.count == 20);

  const WarpSearch search({footage(all), footage(all), footage(all)});
  const auto [path, scores] = search.run();
  CHECK(path[0] == path[2] && path[0].size() == 40 && scores[1] > 0.99);
  const auto fit = factorize_group({all, all, all}, path, {.rank = 3, .tol = 0}, 5);
  CHECK(descends(fit.history, 1e-9) && fit.bases.size() == 3);
  CHECK_THROWS(std::invalid_argument, factorize_group({all, all}, path, {}));
  CHECK_THROWS(std::invalid_argument, WarpSearch({footage(all)}));
  CHECK_THROWS(Cancelled, search.run(cancelled));
}

TEST(the_margin_solver_descends) {
  const Random<double> x(9, 35), codes(9, 3, 1), basis(3, 35, 2);
  WholeImageSolver solver(
      x.view(),
      {.spatial = 0.1, .image_width = 7, .margin = 1, .labels = {0, 1, 2, 0, 1, 2, 0, 1, 2}});
  solver.start(basis.view(), codes.view());
  std::vector<double> history{solver.objective()};
  for (int i = 0; i < 2; ++i)
    for (const auto step : {&WholeImageSolver::update_basis, &WholeImageSolver::update_codes,
                            &WholeImageSolver::update_margin}) {
      (solver.*step)({});
      history.push_back(solver.objective());
    }
  CHECK(descends(history, 1e-9));
}

}  // namespace pynmf::testing
