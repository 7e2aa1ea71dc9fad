"""A river pipeline of your own: `learner.model = "river:own_river_pipeline:pipeline"`."""

from river import compose, linear_model, optim, preprocessing

from privdrift.streams import Schema


def pipeline(schema: Schema, seed: int) -> compose.Pipeline:
    """Amounts arrive as floats and categories as text. Give `seed` to any step that is random."""
    amounts = compose.SelectType(float) | preprocessing.StandardScaler()
    categories = compose.SelectType(str) | preprocessing.OneHotEncoder(drop_zeros=True)
    return (amounts + categories) | linear_model.SoftmaxRegression(optim.SGD(0.05), l2=1e-4)
