FROM python:3.11-slim

ENV COTALLY_CACHE_DIR=/var/cache/cotally \
    PIP_DISABLE_PIP_VERSION_CHECK=1

RUN useradd --uid 10001 --user-group --create-home cotally \
    && install -d -o cotally -g cotally -m 700 /data "$COTALLY_CACHE_DIR"

# "[postgres]" adds what --store needs, and "[ray]" what --ray does.
ARG EXTRAS=""
COPY . /usr/src/cotally
RUN pip install --no-cache-dir "/usr/src/cotally$EXTRAS"

USER 10001:10001

# Compiles the kernels. On another kind of CPU, the first start compiles them again.
RUN python -c "import cotally; cotally.local(workers=1).close()"

# This is not a loopback address, so the server won't start without a token and a choice about TLS.
ENV COTALLY_LISTEN=0.0.0.0:7425 \
    COTALLY_DATA_DIR=/data
VOLUME /data
EXPOSE 7425

HEALTHCHECK --interval=10s --timeout=10s --start-period=5m \
    CMD ["python", "-m", "cotally_server.probe"]

ENTRYPOINT ["cotally"]
CMD ["serve"]
