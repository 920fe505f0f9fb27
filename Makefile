# Short cuts over CMake. Each installs the packages that it needs (packages.txt) and uses CUDA if nvcc is found.
BUILD ?= build
CMAKE_FLAGS ?=
# The system's interpreter, because that is the one that sees Debian's pytest and NumPy.
PYTHON ?= /usr/bin/python3
FUZZ_SECONDS ?= 60

configure = tools/packages install $(1) && cmake -S . -B $(BUILD) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-G Ninja) \
	--log-level=NOTICE $(CMAKE_FLAGS)
compile = cmake --build $(BUILD) --parallel $$(nproc)

.PHONY: all demo test sanitize fuzz lint deb wheel clean
.NOTPARALLEL:

all:
	@$(call configure) $(if $(wildcard $(BUILD)/CMakeCache.txt),,-DPLAIT_TESTS=OFF)
	@$(compile) --target plait_program

# The examples that follow it in the README draw with NumPy.
demo: all
	@tools/packages install demo || echo "Renderers in Python will need NumPy."
	$(BUILD)/plait demo

test:
	@tools/packages install viewing || echo "The viewers' tests that need those packages will be skipped."
	@$(call configure,test) -DPLAIT_TESTS=ON
	@$(compile)
	ctest --test-dir $(BUILD) --output-on-failure --parallel $$(nproc)
	PLAIT_BUILD=$(BUILD) $(PYTHON) -m pytest $(PYTEST_FLAGS)
	@test -n "$$PLAIT_TEST_DATA" || echo "PLAIT_TEST_DATA is not set, so the tests on real captures were skipped."

# A sanitized library loads only into a sanitized program, which Python is not.
sanitize:
	@$(MAKE) --no-print-directory test BUILD=build-sanitize PYTEST_FLAGS=tests/cli \
		CMAKE_FLAGS="-DPLAIT_SANITIZE=address,undefined -DPLAIT_CUDA=OFF -DCMAKE_BUILD_TYPE=RelWithDebInfo"

# The ordinary build's tests write the seeds, and clang builds the fuzzers.
fuzz:
	@tools/packages install fuzz
	@$(call configure,test) -DPLAIT_TESTS=ON
	@$(compile) --target all record_inputs
	cmake -S . -B build-fuzz -G Ninja --log-level=NOTICE -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ -DPLAIT_CUDA=OFF \
		-DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_C_FLAGS_RELWITHDEBINFO=-O1 -DPLAIT_SANITIZE=address,undefined,fuzzer-no-link
	cmake --build build-fuzz --parallel $$(nproc) --target fuzzers
	PLAIT_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m fuzz build-fuzz $(FUZZ_SECONDS) $(FUZZ_CORPORA)

lint:
	@tools/packages install test
	@$(call configure,lint) -DPLAIT_TESTS=ON
	tools/lint $(BUILD)

# Both packages land in dist. They hold GPU code if nvcc is found here, and need none where they are installed.
deb:
	@tools/packages install package
	@$(MAKE) --no-print-directory all
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)/deb
	mkdir -p dist && mv $(BUILD)/deb/*.deb dist

# auditwheel copies in the libraries that plait links against, but for those that must match the system's drivers and MPI.
wheel:
	@tools/packages install package
	$(PYTHON) -m venv $(BUILD)/wheel
	$(BUILD)/wheel/bin/pip install -q auditwheel patchelf
	rm -f $(BUILD)/wheel/*.whl
	$(BUILD)/wheel/bin/pip wheel --no-deps --wheel-dir $(BUILD)/wheel .
	PATH="$(abspath $(BUILD))/wheel/bin:$$PATH" auditwheel repair --exclude libSDL2-2.0.so.0 --exclude libvulkan.so.1 \
		--exclude libmpi.so.40 --wheel-dir dist $(BUILD)/wheel/*.whl

clean:
	rm -rf $(BUILD) build-sanitize build-fuzz dist
