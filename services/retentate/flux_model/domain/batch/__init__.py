"""Flux against concentration in a batch, and plans to concentrate and diafilter one."""
