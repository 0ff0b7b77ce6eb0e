"""What is worth keeping between reruns. Nothing here is keyed on a run's name alone."""

import pandas as pd
import streamlit as st
import torch

from kgc_core.api import Run
from kgc_core.data import catalogue, statistics
from kgc_core.data.dataset import Dataset
from kgc_core.training.devices import choose_device
from kgc_core.training.estimate import Estimate, estimate
from kgc_core.training.settings import Recipe


@st.cache_resource(show_spinner="Reading the dataset…", max_entries=5)
def dataset(name: str) -> Dataset:
    return catalogue.load_dataset(name)


@st.cache_data(show_spinner=False, max_entries=5)
def relation_table(name: str) -> pd.DataFrame:
    return statistics.relation_table(dataset(name))


@st.cache_data(show_spinner=False, max_entries=5)
def entity_table(name: str) -> pd.DataFrame:
    return statistics.entity_table(dataset(name))


@st.cache_data(show_spinner=False, max_entries=32, hash_funcs={Run: lambda run: run.record.id})
def counts(run: Run) -> pd.DataFrame:
    return run.counts()


@st.cache_data(show_spinner="Timing a few steps…", ttl=300, hash_funcs={Recipe: repr})
def forecast(name: str, recipe: Recipe, warm_ready: bool) -> Estimate:
    seconds = estimate(dataset(name), recipe, choose_device(), warm_ready)
    torch.cuda.empty_cache()  # the worker, another process, will need it
    return seconds
