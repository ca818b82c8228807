PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

PEER := .venv-tensorflow

.PHONY: demo test test-all lint bench clean

demo: $(INSTALLED)
	mkdir -p build
	$(BIN)/tflower convert examples/digits.keras -o build/small.tflite --quantize int8 \
		--calibration examples/digit_images
	$(BIN)/tflower inspect examples/digits
	$(BIN)/tflower convert examples/digits -o build/digits.tflite --verify-inputs examples/digits_inputs.npz
	$(BIN)/python examples/classify.py build/digits.tflite

test: $(INSTALLED)
	$(BIN)/pytest -q -n auto

test-all: $(INSTALLED)
	TFLOWER_SAMPLE=all $(BIN)/pytest -q -n auto

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED) build/models
	$(BIN)/python benchmarks/conversion.py build/models/* --tensorflow-python $(PEER)/bin/python \
		--chart build/speed.svg

clean:
	rm -rf build .venv $(PEER)

build/models: $(PEER)/installed benchmarks/build_keras_models.py
	$(PEER)/bin/python benchmarks/build_keras_models.py $@
	touch $@

$(PEER)/installed:
	$(PYTHON) -m venv $(PEER)
	$(PEER)/bin/pip install --quiet --disable-pip-version-check 'tensorflow-cpu==2.22.*'
	touch $@

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
