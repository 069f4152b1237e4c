hetbench_library(rpc SOURCES channel.cpp client.cpp server.cpp PUBLIC hetbench::fabric)
