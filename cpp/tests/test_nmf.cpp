#include <algorithm>
#include <thread>

#include "testing.hpp"

namespace pynmf::testing {
namespace {

// J, from its definition.
template <class T>
double objective(View<const T> x, const Matrix& w, const Matrix& h, double smoothness) {
  double sum = 0;
  for (Index t = 0; t < x.rows; ++t)
    for (Index p = 0; p < x.cols; ++p) {
      double residual = x(t, p);
      for (Index k = 0; k < h.rows(); ++k) {
        CHECK(w(t, k) >= 0 && h(k, p) >= 0);
        residual -= w(t, k) * h(k, p);
        if (t > 0) sum += smoothness * std::pow((w(t, k) - w(t - 1, k)) * h(k, p), 2);
      }
      sum += residual * residual;
    }
  return sum;
}

template <class T>
void check_descent(double tolerance) {
  for (const auto& [rows, cols, rank] :
       {std::array<Index, 3>{2, 3, 1}, {7, 65, 3}, {67, 9, 5}, {23, 131, 17}})
    for (const Method method : {Method::cd, Method::mu})
      for (const double smoothness : {0.0, 0.5}) {
        const Random<T> data(rows, cols);
        const auto x = smoothness ? data.backwards() : data.view();
        Options options{.rank = rank, .method = method, .tol = 0};
        if (smoothness) options.penalty = {Precision::autoregressive(rows), smoothness};
        Solver solver(x, options);
        solver.start();
        solver.advance(5);
        double before = solver.objective();
        const Matrix basis = solver.basis();
        CHECK(close(before, objective(x, solver.coefficients(), basis, smoothness), tolerance));
        CHECK(objective(x, encode(x, basis.view(), options.penalty), basis, smoothness) <=
              before * (1 + tolerance));
        for (const auto step : {&Solver::update_coefficients, &Solver::update_basis}) {
          (solver.*step)({});
          CHECK(solver.objective() <= before * (1 + tolerance));
          before = solver.objective();
        }
      }
}

}  // namespace

TEST(solver_descends_on_the_stated_objective) {
  check_descent<double>(1e-9);
  check_descent<float>(1e-3);
  check_descent<std::uint8_t>(1e-3);
}

TEST(products_and_a_shared_copy_give_the_fit_of_the_matrix) {
  const Random<double> random(23, 131);
  const View<const double> x = random.view();
  const Dataset data(x), shared = data.packed(false);
  const double scale = data.layout().scale;
  Matrix result;
  Products products{.multiply = [&](Reals given, bool transposed) -> Reals {
                      const auto factor = std::get<View<const double>>(given),
                                 y = transposed ? x.transposed() : x;
                      result = Matrix(factor.rows, y.cols);
                      for (Index k = 0; k < factor.rows; ++k)
                        for (Index i = 0; i < y.rows; ++i)
                          for (Index j = 0; j < y.cols; ++j)
                            result(k, j) += scale * factor(k, i) * y(i, j);
                      return View<const double>(result.view());
                    },
                    .norms = std::vector<double>(x.rows)};
  for (Index i = 0; i < x.rows; ++i)
    for (Index j = 0; j < x.cols; ++j) products.norms[i] += std::pow(scale * x(i, j), 2);

  const Options options{.rank = 3, .method = Method::mu, .tol = 0};
  Solver solvers[] = {{data, options},
                      {shared, options},
                      {shared, options},
                      {product_source(products, data.layout()), options}};
  for (Solver& solver : solvers) solver.start();
  for (Solver& solver : solvers) solver.advance(4);
  CHECK(solvers[1].history() == solvers[0].history() &&
        solvers[2].history() == solvers[0].history());
  CHECK(close(solvers[3].objective(), solvers[0].objective(), 1e-9));
}

TEST(an_exact_product_is_recovered) {
  const double values[] = {1, 2, 0, 3, 6, 0};
  for (const auto x : {View<const double>{values, 2, 3}, View<const double>{values, 3, 2, 1, 3}}) {
    const Factorization fit = factorize(x, {.rank = 1});
    CHECK(reconstruction_error(x, fit.coefficients.view(), fit.basis.view()) < 1e-9);
  }
}

TEST(a_chain_graph_penalises_change) {
  const Index starts[] = {0, 1, 3, 4}, neighbors[] = {1, 0, 2, 1};
  const double weights[] = {1, 1, 1, 1};
  const Random<double> x(3, 40);
  Solver solver(x.view(),
                {.rank = 2, .penalty = {Precision::laplacian(starts, neighbors, weights), 2}});
  solver.start();
  solver.advance(10);
  CHECK(close(solver.objective(), objective(x.view(), solver.coefficients(), solver.basis(), 2),
              1e-9));
}

TEST(fits_agree_across_thread_counts_and_concurrent_callers) {
  const Random<std::uint8_t> x(48, 9001);
  const auto basis = [&](int threads) {
    return factorize(x.view(), {.rank = 4}, 2, {.threads = threads}).basis;
  };
  Matrix other;
  std::thread caller([&] { other = basis(3); });
  const Matrix own = basis(1);
  caller.join();
  CHECK(same(own, other));
}

TEST(a_solver_can_start_again_after_an_early_or_late_cancel) {
  const Random<float> x(20, 70);
  Solver solver(x.view(), {.rank = 3});
  const auto fit = [&](const Execution& execution) {
    solver.start(0, execution);
    solver.advance(3, execution);
    return solver.basis();
  };
  int polls = 0;
  const Matrix expected = fit({.cancel = [&] { return ++polls < 0; }});
  CHECK(polls >= 3);
  for (int stop = 1; stop <= polls; stop += 1 + stop / 6) {
    int left = stop;
    CHECK_THROWS(Cancelled, fit({.cancel = [&] { return --left == 0; }}));
    CHECK(same(fit({}), expected));
  }
}

TEST(fits_refuse_bad_arguments) {
  Random<double> x(5, 8);
  CHECK_THROWS(std::invalid_argument, factorize(x.view(), {.rank = 0}));
  CHECK_THROWS(std::invalid_argument, factorize(View<const double>{}, {}));
  CHECK_THROWS(std::invalid_argument,
               factorize(x.view(), {.penalty = {Precision::autoregressive(4), 1}}));
  CHECK_THROWS(std::invalid_argument, encode(x.view(), Matrix(2, 7, 1).view()));
  x.values[11] = -1;
  CHECK_THROWS(std::invalid_argument, factorize(x.view(), {}));
}

}  // namespace pynmf::testing
