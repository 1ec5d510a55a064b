# The full image has the C linker, and maturin fetches Rust.
FROM python:3.12 AS build
COPY constraints.txt /
COPY pyproject.toml README.md /source/
COPY kernel /source/kernel
COPY partitioners /source/partitioners
COPY processors /source/processors
COPY topology /source/topology
COPY hexhail /source/hexhail
RUN PIP_CONSTRAINT=/constraints.txt PIP_BUILD_CONSTRAINT=/constraints.txt \
    pip wheel --no-cache-dir --no-deps --wheel-dir /wheels /source

FROM python:3.12-slim
COPY --from=build /wheels /wheels
COPY constraints.txt /
RUN pip install --no-cache-dir --constraint /constraints.txt "$(echo /wheels/*.whl)[all]" \
    && useradd --create-home --uid 1000 hexhail \
    && install -d -o hexhail /state
USER hexhail
ENV HEXHAIL_STATE_DIR=/state
ENTRYPOINT ["hexhail"]
CMD ["run"]
