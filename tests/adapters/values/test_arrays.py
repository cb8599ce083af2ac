import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis.extra import numpy as arrays
from scipy import sparse

from ubunye_core.adapters.arrays import elements
from ubunye_core.plugins.registry import adapter_of, fingerprint


def data(value):
    assert adapter_of(value).kind == "array"
    found = fingerprint(value)
    assert found.error is None
    return found.data_hash


@settings(max_examples=25)
@given(
    arrays.arrays(
        arrays.scalar_dtypes() | arrays.array_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)
    )
)
def test_the_layout_in_memory_does_not_count(array):
    spread = np.zeros((*array.shape, 2), array.dtype)
    spread[..., 0] = array
    layouts = [array.copy("F"), spread[..., 0], array.astype(array.dtype.newbyteorder())]
    assert set(map(data, layouts)) == {data(array)}


@pytest.mark.parametrize("shape", [(50,), (5, 10), (2, 25), (2, 5, 5)])
def test_every_element_counts_however_the_array_is_cut(shape, monkeypatch):
    whole = data(array := np.arange(50.0).reshape(shape).copy("F"))
    monkeypatch.setattr(elements, "_BLOCK_BYTES", 96)
    hashes = [data(array)]
    for position in range(50):
        array.flat[position] = -1
        hashes.append(data(array))
    assert hashes[0] == whole
    assert len(set(hashes)) == 51


def test_shape_type_and_values_count():
    zeros = np.zeros(4)
    different = [zeros, zeros.reshape(2, 2), zeros.astype("f4"), zeros.astype(int), zeros + 1e-300]
    different += [zeros.astype(object), zeros.astype("M8[s]"), zeros.astype("M8[D]")]
    different += [
        np.array(["ab", "c"]),
        np.array(["a", "bc"]),
        np.ma.array(zeros, mask=[1, 0, 0, 0]),
    ]
    different += [np.ones(1, np.longdouble), np.ones(1, np.longdouble) * 3]
    different += [np.array([(1, "a")], "i4,O"), np.array([(1, "b")], "i4,O")]
    assert len(set(map(data, different))) == len(different)


def test_what_no_one_can_see_does_not_count():
    payloads = np.array([0x7FF8000000000001, 0xFFF8000000000000], "u8").view(float)
    assert data(payloads) == data(np.full(2, np.nan))
    assert data(np.array(["a"], "U9")) == data(np.array(["a"]))
    assert data(np.ma.array([1, 2], mask=[0, 1])) == data(np.ma.array([1, 9], mask=[0, 1]))
    padded = np.dtype("u1,f8", align=True)
    records = [np.full(32, filler, "u1").view(padded) for filler in (0, 7)]
    for each in records:
        each["f0"], each["f1"] = 1, 2
    assert data(records[0]) == data(records[1])
    assert elements.bits_digest(records[0]) == elements.bits_digest(records[1])


def test_a_sparse_matrix_counts_by_its_elements_and_is_left_as_it_was():
    untidy = sparse.csr_array(([1.0, 0, 1, 3], [1, 0, 1, 0], [0, 3, 4]), (2, 2))
    tidy = sparse.coo_matrix([[0, 2.0], [3, 0]])
    assert data(untidy) == data(tidy) == data(tidy.tolil()) != data(tidy.T)
    assert untidy.indices.tolist() == [1, 0, 1, 0]


def test_xarray_counts_values_coordinates_and_names():
    xr = pytest.importorskip("xarray")
    heat = xr.DataArray([1.0, 2], {"x": ["a", "b"]})
    different = [heat, heat + 1, heat.rename(x="y"), heat.assign_coords(x=["a", "c"])]
    different += [heat.rename("heat"), heat.assign_attrs(unit="K"), heat.to_dataset(name="heat")]
    assert len(set(map(data, different))) == len(different)
    assert data(heat.copy()) == data(heat)


@pytest.mark.parametrize("make", [pd.array, pd.Categorical, pa.array])
@pytest.mark.parametrize("length", [3, 2000])
def test_the_order_of_a_pandas_or_arrow_array_counts(make, length):
    numbers = list(range(length))
    assert data(make(numbers)) == data(make(numbers.copy())) != data(make(numbers[::-1]))


def test_tensors_and_modules_count_by_their_numbers(restored, explained):
    torch = pytest.importorskip("torch")
    tensor = torch.arange(4.0)
    assert data(tensor) == data(tensor.clone().requires_grad_() * 1) == data(restored(tensor))
    different = [tensor, tensor + 1, tensor.bfloat16(), tensor.to_sparse(), tensor.reshape(2, 2)]
    assert len(set(map(data, different))) == len(different)

    def network(seed):
        torch.manual_seed(seed)
        return torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.ReLU())

    (used := network(0))(torch.ones(2)).sum().backward()
    assert fingerprint(used) == fingerprint(network(0)) != fingerprint(network(1))
    assert fingerprint(restored(used)).data_hash == fingerprint(used).data_hash is not None
    assert "4 of 4 elements" in explained(network(0), network(1)).none
