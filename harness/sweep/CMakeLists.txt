find_package(Eigen3 REQUIRED NO_MODULE)
find_package(rapidcheck REQUIRED)

# Debian's RapidCheck is not position-independent, so this library can go into executables only.
tirproof_library(sweep PUBLIC rapidcheck tirproof::scheduler tirproof::targets tirproof::workloads tirproof::gpu
  PRIVATE tirproof::runtime tirproof::tile tirproof::tvm Eigen3::Eigen nlohmann_json::nlohmann_json)

tirproof_embed(tirproof_sweep ../../corpora/intrinsics/sweep.py)
tirproof_embed(tirproof_sweep ../../corpora/sweep/lowering.py)

install(DIRECTORY "${PROJECT_SOURCE_DIR}/corpora/schedulers" DESTINATION "${CMAKE_INSTALL_DATADIR}/tirproof/corpora")
install(PROGRAMS scripts/sweep.sbatch DESTINATION "${CMAKE_INSTALL_DATADIR}/tirproof")
