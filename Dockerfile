FROM python:3.12-slim
COPY pyproject.toml README.md /source/
COPY partitioners /source/partitioners
COPY processors /source/processors
COPY topology /source/topology
COPY hexhail /source/hexhail
RUN pip install --no-cache-dir "/source[all]" \
    && useradd --create-home hexhail \
    && install -d -o hexhail /state
USER hexhail
ENV HEXHAIL_STATE_DIR=/state
ENTRYPOINT ["hexhail"]
CMD ["run"]
